#pragma once

#include <array>
#include <cstdint>

namespace verso {

/// Why a sentence was not trained on.
enum class Skip : uint8_t { TooLong, Encoding, Columns, Alignment, Weights, WarmUp };

struct SkipCounts {
  std::array<int64_t, 6> counts{};

  int64_t& operator[](Skip reason) { return counts[static_cast<int>(reason)]; }
  int64_t operator[](Skip reason) const { return counts[static_cast<int>(reason)]; }
};

/// Where a run stands in its data. Every order is a function of the seed and this, so a resume replays nothing.
struct DataPosition {
  int64_t epoch = 1;
  int64_t blockStart = 0;    ///< Lines of this epoch's order before the current block,
  SkipCounts skipped;        ///< and how many of them were left out. The warm-up's count includes the current block.
  int64_t batchesTaken = 0;  ///< From the current block on.

  int64_t streamChecksum = 0;  ///< Of those lines, if they came from standard input.

  /// The memory within which this epoch is shuffled. It is 0 in a position from Marian or from a release that knew no
  /// such limit. Those also trained on lines that are not UTF-8, so the rest of their epoch does.
  int64_t shuffleBytes = 0;
  int64_t keepsMalformed = 0;

  // With mini-batch-fit: the tokens of a batch, and the share in them of each device that the run started on.
  int64_t fittedTokens = 0;
  int64_t fittedShare = 0;

  /// Calls visit(name, field) for what a checkpoint holds. A field that an earlier release lacked keeps its default.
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

  void restartEpoch() { *this = {.epoch = epoch, .fittedTokens = fittedTokens, .fittedShare = fittedShare}; }
};

}  // namespace verso
