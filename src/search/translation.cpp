#include "search/translation.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "data/unicode.h"

namespace verso {

std::string Translation::text(const Tokenizer& tokenizer) const {
  if (joints.empty() || tokenizer.writesPieces || !tokenizer.vocabularies.back()->splitsWords())
    return tokenizer.decode(tokens);
  std::vector<std::string> parts;
  for (size_t i = 0; i <= joints.size(); ++i) {
    const auto start = static_cast<int64_t>(i == 0 ? 0 : joints[i - 1]);
    const auto end = static_cast<int64_t>(i < joints.size() ? joints[i] : tokens.size());
    parts.push_back(tokenizer.decode({tokens.begin() + start, tokens.begin() + end}));
  }
  if (tokenizer.reversed) std::ranges::reverse(parts);
  std::string whole;
  for (const std::string& part : parts)
    whole.append(whole.empty() || part.empty() || unicode::endsWithoutSpacing(whole) ? "" : " ").append(part);
  return whole;
}

std::string DetailFields::operator()(const ScoredSentence& sentence) const {
  std::string fields = alignment ? " ||| " + (*alignment)(sentence.alignment) : "";
  if (!wordScores) return fields;
  fields += " ||| WordScores=";
  for (const float score : sentence.tokenScores) fields += fmt::format(" {:.5f}", score);
  return fields;
}

std::string TranslationFormat::line(const Tokenizer& tokenizer, const Translation& translation) const {
  return translation.text(tokenizer) + details(translation);
}

std::string TranslationFormat::operator()(const Tokenizer& tokenizer, int64_t number,
                                          const std::vector<Translation>& beam) const {
  if (!nBest) return line(tokenizer, beam.front());
  std::vector<std::string> entries;
  for (const Translation& translation : beam) {
    std::string& entry = entries.emplace_back(fmt::format("{} ||| {} |||", number, line(tokenizer, translation)));
    for (size_t member = 0; member < translation.memberScores.size(); ++member)
      entry += fmt::format(" F{}= {:g}", member, translation.memberScores[member]);
    entry += fmt::format(" ||| {:g}", translation.score);
  }
  return join(entries, "\n");
}

}  // namespace verso
