#pragma once

#include "data/chunked_corpus.h"

// A look at some of the training text, which shows early whether the options and the vocabularies suit it.
namespace verso {

/// Lines from all over a corpus, tokenised as for training but without any random changes.
EncodedRecords sampleOf(const ChunkedCorpus& corpus, TrainingText text, const Tokenizer& tokenizer);

/// How many tokens of each side are <unk>.
class UnknownTokens {
 public:
  /// With `sourceGrows`, the source's vocabulary has yet to learn its words, so that side is not counted.
  UnknownTokens(const Vocabularies& vocabularies, bool sourceGrows);

  void add(const Batch& batch);
  double targetShare() const { return sides_.back().share(); }
  /// Such as "0.1% of the source's tokens and 0% of the target's".
  std::string text() const;

 private:
  struct Side {
    std::string_view name;
    size_t index;
    TokenId unknownId;
    int64_t tokens = 0;
    int64_t unknown = 0;

    double share() const { return tokens > 0 ? static_cast<double>(unknown) / static_cast<double>(tokens) : 0; }
  };
  std::vector<Side> sides_;
};

int64_t totalOf(const SkipCounts& skipped);

/// Such as "0.25%".
std::string percent(double share);

/// Logs the shares of skipped lines and of unknown tokens, with a warning where one is large.
void logSurvey(const EncodedRecords& sample, const TrainingText& text, const Tokenizer& tokenizer);

/// A translation has at most factor × the tokens of its source + extra tokens.
struct LengthLimit {
  double factor = 0;
  int64_t extra = 0;
  int64_t sourceTokens = 0;  ///< Nearly all sources are within this length, so a model cannot be trusted beyond it.
};

/// A limit that leaves room for nearly all targets of a sample, and is never below Marian's. A language model's has
/// no factor.
LengthLimit lengthLimitFor(const Batch& sample);

}  // namespace verso
