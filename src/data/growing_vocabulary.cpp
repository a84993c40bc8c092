#include "data/growing_vocabulary.h"

#include <algorithm>
#include <charconv>

#include "common/error.h"
#include "common/text.h"
#include "data/word_vocabulary.h"

namespace verso {

GrowingVocabulary::GrowingVocabulary(const Vocabulary& initial, const GrowthSettings& settings)
    : settings_(settings), endId_(initial.endId()), unknownId_(initial.unknownId()) {
  for (TokenId id = 0; id < initial.size(); ++id) tokens_.emplace_back(initial.token(id));
  for (TokenId id = 0; id < size(); ++id) {
    if (!tokens_[id].empty() && !isSpecial(tokens_[id])) entries_[tokens_[id]] = {id, settings.minCount};
  }
  findFreeIds();
}

void GrowingVocabulary::findFreeIds() {
  freeIds_.clear();
  for (TokenId id = 0; id < size(); ++id) {
    if (tokens_[id].empty()) freeIds_.insert(id);
  }
}

Tokens GrowingVocabulary::encode(std::string_view text) const {
  Tokens tokens;
  for (const std::string_view word : splitAt(text, " ")) {
    const auto found = entries_.find(std::string(word));
    tokens.push_back(found != entries_.end() && found->second.id >= 0 ? found->second.id : unknownId_);
  }
  return tokens;
}

std::string GrowingVocabulary::decode(std::span<const TokenId> tokens) const {
  return joinTokens(*this, tokens);
}

/// A sweep takes time by the size of the vocabulary, so there are ten in a lifetime and not one in each update.
void GrowingVocabulary::forgetStale(int64_t update) {
  if (settings_.stepsToLive == 0 || update % std::max<int64_t>(settings_.stepsToLive / 10, 1) != 0) return;
  std::erase_if(entries_, [&](const auto& named) {
    const Entry& entry = named.second;
    if (update - entry.lastUpdate <= settings_.stepsToLive) return false;
    if (entry.id >= 0) tokens_[*freeIds_.insert(entry.id).first].clear();
    return true;
  });
}

Tokens GrowingVocabulary::learn(const std::vector<std::string_view>& words, int64_t update) {
  forgetStale(update);
  Tokens given;
  for (const std::string_view word : words) {
    if (isSpecial(word)) continue;
    Entry& entry = entries_[std::string(word)];
    entry.lastUpdate = update;
    if (++entry.count < settings_.minCount || entry.id >= 0) continue;
    if (freeIds_.empty()) {
      require(size() < kMaxVocabulary, "the vocabulary has grown to its limit of {} words; set growing-steps-to-live",
              kMaxVocabulary);
      freeIds_.insert(size());
      tokens_.emplace_back();
    }
    entry.id = freeIds_.extract(freeIds_.begin()).value();
    tokens_[entry.id] = word;
    given.push_back(entry.id);
  }
  return given;
}

void GrowingVocabulary::startAt(int64_t update) {
  for (auto& [word, entry] : entries_) entry.lastUpdate = update;
}

std::string GrowingVocabulary::toYaml() const {
  return wordVocabularyText(tokens_, WordFormat::Yaml);
}

std::string GrowingVocabulary::state() const {
  std::vector<std::string> lines;
  lines.reserve(entries_.size());
  for (const auto& [word, entry] : entries_)
    lines.push_back(fmt::format("{} {} {} {}\n", entry.id, entry.count, entry.lastUpdate, word));
  std::sort(lines.begin(), lines.end());
  return join(lines, "");
}

void GrowingVocabulary::restore(std::string_view state, const std::string& source) {
  for (const auto& [word, entry] : entries_) {
    if (entry.id >= 0) tokens_[entry.id].clear();
  }
  entries_.clear();
  for (const std::string_view line : splitAt(state, "\n")) {
    const std::vector<std::string_view> fields = splitAt(line, " ");
    const auto read = [&](size_t i, auto& value) {
      return std::from_chars(fields[i].begin(), fields[i].end(), value).ec == std::errc{};
    };
    Entry entry;
    require(fields.size() == 4 && read(0, entry.id) && read(1, entry.count) && read(2, entry.lastUpdate) &&
                entry.id < size() && (entry.id < 0 || tokens_[entry.id].empty()),
            "{}: its vocabulary has the line '{:.80}', expected a free id below {}, two counts and a word", source,
            line, size());
    entries_[std::string(fields[3])] = entry;
    if (entry.id >= 0) tokens_[entry.id] = fields[3];
  }
  findFreeIds();
}

}  // namespace verso
