#pragma once

#include <array>
#include <cstdint>

namespace verso {

/// Why a sentence was not trained on.
enum class Skip : uint8_t {
  TooLong,
  Encoding,
  Columns,
  Alignment,
  Weights,
  WarmUp,
  Validation,
  Slipped,
  Copy,
  Ratio,
  Swapped,
  Unrelated
};

/// The reasons from Validation on are the flaws that a PairFilter finds.
constexpr std::array kFlaws{Skip::Validation, Skip::Slipped, Skip::Copy, Skip::Ratio, Skip::Swapped, Skip::Unrelated};

/// Words that follow "pairs", for a flaw.
inline const char* clauseFor(Skip flaw) {
  constexpr std::array kClauses{"that are in the validation text",
                                "that have slipped against each other",
                                "whose target is a copy of the source",
                                "with one side far too long for the other",
                                "whose sides are swapped",
                                "whose sides have nothing to do with each other"};
  return kClauses.at(static_cast<size_t>(flaw) - static_cast<size_t>(kFlaws.front()));
}

struct SkipCounts {
  std::array<int64_t, 12> counts{};

  int64_t& operator[](Skip reason) { return counts[static_cast<int>(reason)]; }
  int64_t operator[](Skip reason) const { return counts[static_cast<int>(reason)]; }
};

/// Where a run stands in its data. Every order is a function of the seed and this, so a resume replays nothing.
struct DataPosition {
  int64_t epoch = 1;
  int64_t blockStart = 0;    ///< The lines of this epoch's order before the current block.
  SkipCounts skipped;        ///< How many of those lines were left out. The warm-up's count includes the current block.
  int64_t batchesTaken = 0;  ///< From the current block on.

  int64_t streamChecksum = 0;  ///< Of the lines before the block, if they came from standard input.

  /// The memory within which this epoch is shuffled. It is 0 before the epoch's first batch, and in a run from Marian.
  int64_t shuffleBytes = 0;
  /// 1 for the rest of an epoch that Marian began: its count of batches includes lines that are not UTF-8.
  int64_t keepsMalformed = 0;

  // With mini-batch-fit: the tokens of a batch, and the share in them of each device that the run started on.
  int64_t fittedTokens = 0;
  int64_t fittedShare = 0;

  /// Calls visit(name, field) for what a checkpoint holds.
  template <class Position, class Visit>
  static void visitNumbers(Position& position, const Visit& visit) {
    visit("data:epoch", position.epoch);
    visit("data:block-start", position.blockStart);
    constexpr std::array kSkipNames{"data:dropped",           "data:dropped-encoding", "data:dropped-columns",
                                    "data:dropped-alignment", "data:dropped-weights",  "data:dropped-warm-up"};
    for (size_t reason = 0; reason < kSkipNames.size(); ++reason)
      visit(kSkipNames[reason], position.skipped.counts[reason]);
    visit("data:batches-taken", position.batchesTaken);
    visit("data:stream-checksum", position.streamChecksum);
    visit("data:shuffle-bytes", position.shuffleBytes);
    visit("data:keeps-malformed", position.keepsMalformed);
    visit("data:fitted-tokens", position.fittedTokens);
    visit("data:fitted-share", position.fittedShare);
  }

  /// The same for what the checkpoints of the first release lack.
  template <class Position, class Visit>
  static void visitLaterNumbers(Position& position, const Visit& visit) {
    constexpr std::array kNames{"data:dropped-validation", "data:dropped-slipped", "data:dropped-copy",
                                "data:dropped-ratio",      "data:dropped-swapped", "data:dropped-unrelated"};
    for (size_t i = 0; i < kFlaws.size(); ++i)
      visit(kNames[i], position.skipped.counts[static_cast<size_t>(kFlaws[i])]);
  }

  void restartEpoch() { *this = {.epoch = epoch, .fittedTokens = fittedTokens, .fittedShare = fittedShare}; }
};

}  // namespace verso
