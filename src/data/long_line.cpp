#include "data/long_line.h"

#include <algorithm>

#include "common/text.h"
#include "data/language_tags.h"
#include "data/unicode.h"

namespace verso {
namespace {

using Texts = std::vector<std::string_view>;

/// Few models have seen longer sentences, whatever max-length allows. One that has says so with its splitLength.
constexpr int kMaxPartTokens = 100;
/// A text with more bytes than this for each token that fits is split without being tokenised.
constexpr size_t kMaxTokenBytes = 100;

/// Initials, ordinals such as 3., and Latin words without a vowel, such as Mr. or bzw.
bool endsInAbbreviation(std::string_view text) {
  text = trimmed(text);
  if (!text.ends_with('.')) return false;
  text.remove_suffix(1);
  const std::string word = lowerCase(std::string(text.substr(text.find_last_of(" .(") + 1)));
  const auto hasOnly = [&](const char* letters) { return word.find_first_not_of(letters) == std::string::npos; };
  if (word.empty() || word.size() > 3) return false;
  return hasOnly("bcdfghjklmnpqrstvwxz") || (word.size() == 1 && hasOnly("aeiouy")) ||
         (word.size() < 3 && hasOnly("0123456789"));
}

Texts sentencesOf(std::string_view line) {
  Texts sentences;
  for (const std::string_view next : unicode::split(line, unicode::Unit::Sentence)) {
    if (sentences.empty() || !endsInAbbreviation(sentences.back())) {
      sentences.push_back(next);
    } else {
      sentences.back() = {sentences.back().begin(), next.end()};
    }
  }
  return sentences;
}

/// Unicode's sentences never start in lower case, but those of a lower-cased corpus do.
Texts splitAfterStops(std::string_view text) {
  Texts parts;
  size_t start = 0;
  for (size_t stop = 0; (stop = text.find_first_of(".!?", stop)) != std::string_view::npos;) {
    if (!text.substr(++stop).starts_with(' ')) continue;
    parts.push_back(text.substr(start, stop - start));
    start = stop;
  }
  parts.push_back(text.substr(start));
  return parts;
}

class Splitter {
 public:
  Splitter(const Tokenizer& tokenizer, std::string tag)
      : tokenizer_(tokenizer),
        tag_(std::move(tag)),
        tagTokens_(tokenizer.split(tag_, 0).size()),
        room_(tagTokens_ + std::clamp(tokenizer.maxLength - 1, 1, std::max(kMaxPartTokens, tokenizer.splitLength))) {}

  size_t tagTokens() const { return tagTokens_; }

  std::vector<Tokens> partsOf(std::string_view line) {
    for (const std::string_view sentence : sentencesOf(line)) {
      if (addIfShort(sentence)) continue;
      for (const std::string_view clause : splitAfterStops(sentence)) {
        if (!addIfShort(clause)) addHalves(unicode::split(clause, unicode::Unit::Unbreakable), true);
      }
    }
    if (parts_.empty()) parts_.emplace_back();
    return std::move(parts_);
  }

 private:
  Tokens tokensOf(std::string_view text) const { return tokenizer_.split(tag_ + std::string(trimmed(text)), 0); }

  bool addIfShort(std::string_view text) {
    if (text.size() > room_ * kMaxTokenBytes) return false;
    Tokens tokens = tokensOf(text);
    if (tokens.size() > room_) return false;
    if (tokens.size() > tagTokens_) parts_.push_back(std::move(tokens));
    return true;
  }

  /// `units` follow each other in one text, and are words or characters.
  void addHalves(std::span<const std::string_view> units, bool areWords) {
    const std::string_view text(units.front().begin(), units.back().end());
    if (addIfShort(text)) return;
    if (units.size() > 1) {
      addHalves(units.first(units.size() / 2), areWords);
      addHalves(units.subspan(units.size() / 2), areWords);
    } else if (areWords) {
      addHalves(unicode::split(text, unicode::Unit::Character), false);
    } else {
      // One character may have several tokens, or any number of accents.
      Tokens& tokens = parts_.emplace_back(tokensOf(text));
      tokens.resize(std::min<size_t>(tokens.size(), kMaxPartTokens));
    }
  }

  const Tokenizer& tokenizer_;
  std::string tag_;  ///< With a space after it, or empty.
  size_t tagTokens_;
  size_t room_;
  std::vector<Tokens> parts_;
};

}  // namespace

LongLine::LongLine(std::string_view text, const Tokenizer& tokenizer) {
  text = trimmed(withoutByteOrderMark(text));
  const std::string_view tags = leadingTagsOf(text);
  Splitter splitter(tokenizer, std::string(tags));
  tagTokens = splitter.tagTokens();
  parts = splitter.partsOf(text.substr(tags.size()));
  for (Tokens& part : parts) {
    if (tokenizer.reversed) std::ranges::reverse(part);
    part.push_back(tokenizer.vocabularies[0]->endId());
  }
}

bool LongLine::isNeeded(std::string_view text, const Example& whole, const Tokenizer& tokenizer) {
  const int limit = tokenizer.splitLength;
  return whole.cropped || (limit > 0 && std::ssize(whole.sides[0]) > limit && sentencesOf(text).size() > 1);
}

}  // namespace verso
