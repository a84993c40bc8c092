#include "data/sentence_encoder.h"

#include <algorithm>
#include <utility>

#include "common/error.h"
#include "common/text.h"
#include "common/utf8.h"
#include "data/annotations.h"
#include "data/checks/pair_filter.h"
#include "data/letter_case.h"
#include "data/unicode.h"
#include "tensors/functional/random.h"

namespace verso {

void splitRecord(std::string_view text, std::vector<std::string_view>& lines) {
  lines.clear();
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    lines.push_back(text.substr(0, end));
}

void EncodedRecords::note(Notice notice) {
  const auto isAlike = [&](const Notice& other) { return other.reason == notice.reason; };
  if (std::count_if(notices.begin(), notices.end(), isAlike) < kNoticesOfAKind) notices.push_back(std::move(notice));
}

SentenceEncoder::SentenceEncoder(const TrainingText& text, const Tokenizer& tokenizer, uint64_t seed,
                                 const DataPosition& position)
    : text_(text),
      tokenizer_(tokenizer),
      samplingKey_(random::keyWithText(random::key(seed, position.epoch), std::string_view("subword sampling"))),
      keepsMalformed_(position.keepsMalformed != 0),
      tokens_(text.source.sides()) {}

EncodedRecords SentenceEncoder::encode(std::span<const Record> records) {
  Batch& sentences = result_.sentences;
  sentences.sides.resize(tokens_.size());
  for (const Record& record : records) {
    if (!readFields(record) || !tokenise() || !addAnnotations()) continue;
    sentences.lines.push_back(record.line);
    if (text_.keepsSourceText)
      sentences.sourceTexts.push_back(unicode::composed(withoutByteOrderMark(texts_[0]).substr(0, kMaxSentenceBytes)));
    for (size_t side = 0; side < tokens_.size(); ++side) {
      tokenizer_.finish(tokens_[side], side);
      sentences.sides[side].add(tokens_[side]);
    }
  }
  return std::exchange(result_, {});
}

void SentenceEncoder::warn(Skip reason, size_t field, std::string_view fault, std::string_view outcome) {
  result_.note({reason, fmt::format("{}, line {}: {}; {}", text_.source.pathOf(field), line_ + 1, fault, outcome)});
}

bool SentenceEncoder::skip(Skip reason, size_t field, std::string_view fault) {
  ++result_.skipped[reason];
  if (reason != Skip::TooLong) warn(reason, field, fault, "skipped");
  return false;
}

bool SentenceEncoder::readFields(const Record& record) {
  line_ = record.line;
  splitRecord(record.text, fields_);
  if (const std::string fault = text_.source.splitIntoFields(fields_); !fault.empty())
    return skip(Skip::Columns, 0, fault);
  for (size_t field = 0; field < fields_.size() && !keepsMalformed_; ++field) {
    if (utf8::isText(fields_[field])) continue;
    const bool hasNul = fields_[field].find('\0') != std::string_view::npos;
    return skip(Skip::Encoding, field, hasNul ? "it has a NUL byte" : "it is not valid UTF-8");
  }
  if (const auto flaw = text_.filter ? text_.filter->flawOf(Pair::of(line_, text_.source, fields_)) : std::nullopt) {
    ++result_.skipped[*flaw];  // The check at the start has named such lines.
    return false;
  }
  text_.source.pick(fields_, texts_);
  changeCase();
  return true;
}

void SentenceEncoder::changeCase() {
  if (text_.allCapsEvery > 0 && line_ % text_.allCapsEvery == 0) {
    for (std::string& text : texts_) text = upperCase(text);
  } else if (text_.titleCaseEvery > 0 && line_ % text_.titleCaseEvery == 1) {
    texts_[0] = englishTitleCase(texts_[0]);
  }
}

bool SentenceEncoder::tokenise() {
  for (size_t side = 0; side < tokens_.size(); ++side) {
    tokens_[side] = tokenizer_.split(texts_[side], side, {alphaOf(side), random::key(samplingKey_, line_, side)});
    if (!text_.crop && tokenizer_.isTooLong(texts_[side], tokens_[side])) return skip(Skip::TooLong, 0, "");
  }
  return true;
}

bool SentenceEncoder::addAnnotations() {
  if (!text_.alignmentField && !text_.weightField) return true;
  // Annotations count the tokens of the best segmentation, which is not the one that was sampled.
  const auto placesOf = [&](size_t side) {
    const Tokens& tokens = tokens_[side];
    const bool differs = alphaOf(side) > 0 && (text_.alignmentField || text_.weighsWords);
    return TokenPlaces(tokenizer_, side, differs ? tokenizer_.split(texts_[side], side) : tokens, tokens);
  };
  const TokenPlaces target = placesOf(tokens_.size() - 1);

  std::vector<float> weights;
  try {
    if (text_.weightField) {
      weights = parseWeights(fields_[*text_.weightField], text_.weighsWords ? target.countedLength() + 1 : 1);
      require(text_.weighsWords || !weights.empty(), "it has no weight");
    }
  } catch (const Error& fault) {
    return skip(Skip::Weights, *text_.weightField, fault.what());
  }
  try {
    if (text_.alignmentField) {
      const TokenPlaces source = placesOf(0);
      const auto links = parseLinks(fields_[*text_.alignmentField], source.countedLength(), target.countedLength());
      result_.sentences.links.push_back(placeLinks(links, source, target));
    }
  } catch (const Error& fault) {
    return skip(Skip::Alignment, *text_.alignmentField, fault.what());
  }
  if (!text_.weightField) return true;

  if (text_.weighsWords && weights.size() < target.countedLength()) {
    warn(Skip::Weights, *text_.weightField,
         fmt::format("it has {} weights for {} tokens", weights.size(), target.countedLength()), "the rest weigh 1");
  }
  weights = text_.weighsWords ? placeWeights(weights, target) : std::vector<float>(target.length(), weights[0]);
  result_.sentences.weights.insert(result_.sentences.weights.end(), weights.begin(), weights.end());
  return true;
}

}  // namespace verso
