#pragma once

#include <functional>

#include "data/vocabulary.h"

namespace verso {

/// One sentence in every stream. Each ends with </s>.
struct Example {
  int64_t line = 0;  ///< From 0.
  std::vector<Tokens> streams;
  bool cropped = false;
};

struct Tokenizer {
  Vocabularies vocabularies;
  int maxLength = 1000;  ///< With </s>. Longer sentences are cropped.
  int threads = 1;
  bool reversed = false;  ///< Every stream runs from right to left, with </s> still last.

  /// Encodes the given lines, whose text comes from `textOf(line, stream)`.
  std::vector<Example> encode(std::span<const int64_t> lines,
                              const std::function<std::string_view(int64_t, size_t)>& textOf) const;

  /// The text of target tokens, without </s>, that are in the model's order.
  std::string decode(Tokens target) const;
};

/// Sentences packed end to end, without padding. Sentence i has the tokens from offsets[i] up to offsets[i + 1].
struct Sentences {
  Tokens tokens;
  std::vector<int32_t> offsets{0};

  std::span<const TokenId> operator[](size_t i) const {
    return {tokens.data() + offsets[i], tokens.data() + offsets[i + 1]};
  }
  void add(std::span<const TokenId> sentence);
};

/// A word alignment's link, as positions in a pair of sentences.
struct Link {
  int32_t source = 0;
  int32_t target = 0;
};

struct Batch {
  std::vector<int64_t> lines;      ///< Where each sentence stands in its file, from 0.
  std::vector<Sentences> streams;  ///< The sources, then the target unless it is yet to be decoded.

  /// With guided alignment, each sentence's links: distinct, within its length, and with the one between the two </s>.
  std::vector<std::vector<Link>> links;
  std::vector<float> weights;  ///< With data weighting, one for each token of the target, packed like those.

  int64_t size() const { return std::ssize(lines); }
  const Sentences& target() const { return streams.back(); }
  Batch slice(int64_t first, int64_t count) const;
};

enum class SortBy { Nothing, Source, Target };

struct BatchingSettings {
  int sentences = 64;
  int sourceTokens = 0;  ///< If above 0, a batch ends with the sentence that takes it past this many.
  int batchesPerBlock = 100;
  SortBy sortBy = SortBy::Target;

  /// How many sentences are sorted together.
  int64_t blockSize() const { return int64_t{sentences} * batchesPerBlock; }
};

/// Sorts one block by falling length and cuts it into batches.
std::vector<Batch> makeBatches(std::vector<Example> block, const BatchingSettings& settings);

}  // namespace verso
