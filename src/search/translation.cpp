#include "search/translation.h"

#include <fmt/core.h>

#include "common/text.h"

namespace verso {

std::string DetailFields::operator()(const ScoredSentence& sentence) const {
  std::string fields = alignment ? " ||| " + (*alignment)(sentence.alignment) : "";
  if (!wordScores) return fields;
  fields += " ||| WordScores=";
  for (const float score : sentence.tokenScores) fields += fmt::format(" {:.5f}", score);
  return fields;
}

std::string TranslationFormat::line(const Tokenizer& tokenizer, const Translation& translation) const {
  return tokenizer.decode(translation.tokens) + details(translation);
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
