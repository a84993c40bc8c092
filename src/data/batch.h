#pragma once

#include <functional>

#include "data/vocabulary.h"

namespace verso {

/// One sentence in every side. Each ends with </s>.
struct Example {
  int64_t line = 0;  ///< From 0.
  std::vector<Tokens> sides;
  bool cropped = false;
};

/// The part of a line that is tokenised. A longer one counts as cropped.
constexpr size_t kMaxSentenceBytes = 1 << 20;

struct Tokenizer {
  Vocabularies vocabularies;
  int maxLength = 1000;  ///< With </s>. Longer sentences are cropped.
  int threads = 1;
  bool reversed = false;      ///< Every side runs from right to left, with </s> still last.
  bool readsPieces = false;   ///< The text is SentencePiece's pieces already, with spaces between.
  bool writesPieces = false;  ///< And so is the text that `decode` gives.
  /// The first sides, whose text is read in the Unicode form that its vocabulary knows best. The others are read as
  /// they are written, since the model is to write them so.
  size_t sources = 0;
  int splitLength = 0;  ///< A longer source, with </s>, is translated sentence by sentence. 0 leaves that to maxLength.

  /// Encodes the given lines, whose text comes from `textOf(line, side)`.
  std::vector<Example> encode(std::span<const int64_t> lines,
                              const std::function<std::string_view(int64_t, size_t)>& textOf) const;

  /// The text of target tokens, without </s>, that are in the model's order. It is always one line.
  std::string decode(Tokens target) const;

  // The two steps of `encode`. The first gives tokens in reading order, with </s> only where `text` joins fields by a
  // newline. The second crops, reverses and ends them.
  Tokens split(std::string_view text, size_t side, const Sampling& sampling = {}) const;
  void finish(Tokens& tokens, size_t side) const;

  bool isTooLong(std::string_view text, const Tokens& tokens) const {
    return std::ssize(tokens) >= maxLength || text.size() > kMaxSentenceBytes;
  }
};

/// Sentences packed end to end, without padding. Sentence i has the tokens from offsets[i] up to offsets[i + 1].
struct Sentences {
  Tokens tokens;
  std::vector<int32_t> offsets{0};

  std::span<const TokenId> operator[](size_t i) const {
    return {tokens.data() + offsets[i], tokens.data() + offsets[i + 1]};
  }
  void add(std::span<const TokenId> sentence);

  template <class Self, class Visit>
  static void visitFields(Self& self, const Visit& visit) {
    visit(self.tokens, self.offsets);
  }
};

/// A word alignment's link, as positions in a pair of sentences.
struct Link {
  int32_t source = 0;
  int32_t target = 0;

  bool operator==(const Link&) const = default;
};

struct Batch {
  std::vector<int64_t> lines;    ///< Where each sentence stands in its file, from 0.
  std::vector<Sentences> sides;  ///< The sources, then the target unless it is yet to be decoded.

  /// With guided alignment, each sentence's links: distinct, within its length, and with the one between the two </s>.
  std::vector<std::vector<Link>> links;
  std::vector<float> weights;  ///< With data weighting, one for each token of the target, packed like those.
  /// Only where the tokens cannot be known beforehand: with a growing vocabulary, and for a line to translate in parts.
  std::vector<std::string> sourceTexts;

  int64_t size() const { return std::ssize(lines); }
  const Sentences& target() const { return sides.back(); }
  Batch slice(int64_t first, int64_t count) const;
  /// Appends sentence `i` of another batch, with all that belongs to it.
  void add(const Batch& other, int64_t i);

  template <class Self, class Visit>
  static void visitFields(Self& self, const Visit& visit) {
    visit(self.lines, self.sides, self.links, self.weights, self.sourceTexts);
  }
};

enum class SortBy { Nothing, Source, Target };

struct BatchingSettings {
  int sentences = 64;
  int sourceTokens = 0;  ///< If above 0, a batch ends with the sentence that takes it past this many.
  int batchesPerBlock = 100;
  SortBy sortBy = SortBy::Target;
  /// If above 0, it overrides both sizes: a batch stays within this many tokens, counting each pair's longer side.
  int64_t tokenBudget = 0;

  /// How many sentences are sorted together.
  int64_t blockSize() const { return int64_t{sentences} * batchesPerBlock; }
};

/// Sorts sentences by falling length and cuts them into batches, each of which is a list of their indices.
std::vector<std::vector<int64_t>> planBatches(int64_t sentences, size_t sides, const BatchingSettings& settings,
                                              const std::function<size_t(int64_t, size_t)>& lengthOf);

/// The same for one block of examples.
std::vector<Batch> makeBatches(std::vector<Example> block, const BatchingSettings& settings);

}  // namespace verso
