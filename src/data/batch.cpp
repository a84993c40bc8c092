#include "data/batch.h"

#include <algorithm>
#include <numeric>

#include "common/text.h"
#include "data/parts.h"
#include "data/unicode.h"

namespace verso {

namespace {

int64_t bytesIn(const Tokens& tokens, const Vocabulary& vocabulary) {
  return std::ranges::count_if(tokens, [&](TokenId id) { return vocabulary.isByte(id); });
}

/// The tokens that stand in for text which the vocabulary lacks.
int64_t strangersIn(const Tokens& tokens, const Vocabulary& vocabulary) {
  return std::ranges::count(tokens, vocabulary.unknownId()) + bytesIn(tokens, vocabulary);
}

/// Composed, unless the vocabulary knows more of another form.
std::string knownForm(std::string_view text, const Vocabulary& vocabulary) {
  std::string best = unicode::composed(text);
  Tokens tokens = vocabulary.encode(best);
  const auto consider = [&](std::string form) {
    if (form == best || strangersIn(tokens, vocabulary) == 0) return;
    Tokens others = vocabulary.encode(form);
    if (strangersIn(others, vocabulary) >= strangersIn(tokens, vocabulary)) return;
    best = std::move(form);
    tokens = std::move(others);
  };
  consider(unicode::decomposed(text));
  consider(std::string(text));
  // A model has never seen the bytes of a variant, such as a no-break space, that its training text lacked.
  if (bytesIn(tokens, vocabulary) > 0) consider(text == "\t" ? " " : unicode::simplified(text));
  return best;
}

bool isPlain(std::string_view text) {
  return unicode::isAscii(text) && text.find('\t') == std::string_view::npos;
}

/// Encodes a source so that canonically equivalent texts get the same tokens.
template <class Encode>
Tokens inKnownForm(std::string_view text, const Vocabulary& vocabulary, const Encode& encode) {
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  if (isPlain(text)) return encode(text);
  if (Tokens tokens = encode(unicode::composed(text)); strangersIn(tokens, vocabulary) == 0) return tokens;
  if (!vocabulary.splitsWords()) return encode(knownForm(text, vocabulary));
  // One character at a time, so that those which the vocabulary knows stay as they are.
  std::string known;
  for (const std::string_view character : unicode::split(text, unicode::Unit::Character))
    known += isPlain(character) ? std::string(character) : knownForm(character, vocabulary);
  return encode(known);
}

}  // namespace

Tokens Tokenizer::split(std::string_view text, size_t side, const Sampling& sampling) const {
  const Vocabulary& vocabulary = *vocabularies[side];
  text = text.substr(0, kMaxSentenceBytes);
  Tokens tokens;
  for (uint64_t field = 0;; ++field) {
    const size_t end = text.find('\n');
    const std::string_view words = withoutByteOrderMark(text.substr(0, end));
    const auto encodeForm = [&](std::string_view form) {
      return sampling.alpha > 0 ? vocabulary.sample(form, {sampling.alpha, sampling.key + field})
                                : vocabulary.encode(form);
    };
    const Tokens more = readsPieces      ? vocabulary.encodePieces(words)
                        : side < sources ? inKnownForm(words, vocabulary, encodeForm)
                                         : encodeForm(words);
    tokens.reserve(tokens.size() + more.size() + 1);
    tokens.insert(tokens.end(), more.begin(), more.end());
    if (end == std::string_view::npos) return tokens;
    tokens.push_back(vocabulary.endId());
    text.remove_prefix(end + 1);
  }
}

void Tokenizer::finish(Tokens& tokens, size_t side) const {
  if (std::ssize(tokens) >= maxLength) tokens = Tokens(tokens.begin(), tokens.begin() + maxLength - 1);
  if (reversed) std::reverse(tokens.begin(), tokens.end());
  tokens.push_back(vocabularies[side]->endId());
}

std::vector<Example> Tokenizer::encode(std::span<const int64_t> lines,
                                       const std::function<std::string_view(int64_t, size_t)>& textOf) const {
  std::vector<Example> examples(lines.size());
  inParts(lines.size(), threads, [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      Example& example = examples[i];
      example.line = lines[i];
      for (size_t side = 0; side < vocabularies.size(); ++side) {
        const std::string_view text = textOf(lines[i], side);
        Tokens& tokens = example.sides.emplace_back(split(text, side));
        example.cropped = example.cropped || isTooLong(text, tokens);
        finish(tokens, side);
      }
    }
    return end;
  });
  return examples;
}

std::string Tokenizer::decode(Tokens target) const {
  if (reversed) std::reverse(target.begin(), target.end());
  std::string text = writesPieces ? joinTokens(*vocabularies.back(), target) : vocabularies.back()->decode(target);
  std::replace_if(
      text.begin(), text.end(), [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
  return text;
}

void Sentences::add(std::span<const TokenId> sentence) {
  tokens.insert(tokens.end(), sentence.begin(), sentence.end());
  offsets.push_back(static_cast<int32_t>(tokens.size()));
}

void Batch::add(const Batch& other, int64_t i) {
  lines.push_back(other.lines[i]);
  sides.resize(other.sides.size());
  for (size_t side = 0; side < sides.size(); ++side) sides[side].add(other.sides[side][i]);
  if (!other.links.empty()) links.push_back(other.links[i]);
  if (!other.sourceTexts.empty()) sourceTexts.push_back(other.sourceTexts[i]);
  if (other.weights.empty()) return;
  const std::vector<int32_t>& offsets = other.target().offsets;
  weights.insert(weights.end(), other.weights.begin() + offsets[i], other.weights.begin() + offsets[i + 1]);
}

Batch Batch::slice(int64_t first, int64_t count) const {
  Batch part{{}, std::vector<Sentences>(sides.size())};
  for (int64_t i = first; i < first + count; ++i) part.add(*this, i);
  return part;
}

std::vector<std::vector<int64_t>> planBatches(int64_t sentences, size_t sides, const BatchingSettings& settings,
                                              const std::function<size_t(int64_t, size_t)>& lengthOf) {
  std::vector<int32_t> lengths(sentences * sides);
  for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = lengthOf(i / sides, i % sides);
  const auto lengthsOf = [&](int64_t sentence) { return std::span(lengths).subspan(sentence * sides, sides); };

  std::vector<int64_t> order(sentences);
  std::iota(order.begin(), order.end(), 0);
  if (settings.sortBy != SortBy::Nothing) {
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      for (size_t i = 0; i < sides; ++i) {
        const size_t side = settings.sortBy == SortBy::Source ? i : sides - 1 - i;
        const int32_t difference = lengths[a * sides + side] - lengths[b * sides + side];
        if (difference != 0) return difference > 0;
      }
      return false;
    });
  }

  std::vector<std::vector<int64_t>> batches;
  int64_t tokens = 0;
  for (const int64_t sentence : order) {
    const std::span<const int32_t> own = lengthsOf(sentence);
    const int32_t more = settings.tokenBudget > 0 ? *std::max_element(own.begin(), own.end()) : own.front();
    const bool startsBatch =
        batches.empty() || (settings.tokenBudget > 0    ? tokens + more > settings.tokenBudget
                            : settings.sourceTokens > 0 ? tokens > settings.sourceTokens
                                                        : std::ssize(batches.back()) == settings.sentences);
    if (startsBatch) batches.emplace_back();
    batches.back().push_back(sentence);
    tokens = startsBatch ? more : tokens + more;
  }
  return batches;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param) Callers move their block in, so that it is freed here.
std::vector<Batch> makeBatches(std::vector<Example> block, const BatchingSettings& settings) {
  if (block.empty()) return {};
  const size_t sides = block.front().sides.size();
  const auto lengthOf = [&](int64_t i, size_t side) { return block[i].sides[side].size(); };
  std::vector<Batch> batches;
  for (const std::vector<int64_t>& members : planBatches(std::ssize(block), sides, settings, lengthOf)) {
    Batch& batch = batches.emplace_back(Batch{{}, std::vector<Sentences>(sides)});
    for (const int64_t i : members) {
      batch.lines.push_back(block[i].line);
      for (size_t side = 0; side < sides; ++side) batch.sides[side].add(block[i].sides[side]);
    }
  }
  return batches;
}

}  // namespace verso
