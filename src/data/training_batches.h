#pragma once

#include <atomic>
#include <future>
#include <optional>

#include "data/batch.h"
#include "data/corpus.h"
#include "data/growing_vocabulary.h"

namespace verso {

enum class Shuffle { Nothing, Batches, Data };

struct TrainingDataSettings {
  BatchingSettings batching;
  Shuffle shuffle = Shuffle::Data;
  bool crop = false;  ///< Otherwise an example with too long a sentence is dropped.
};

/// Where a run stands in its data. Every order is a function of the seed and this, so a resume replays nothing.
struct DataPosition {
  int64_t epoch = 1;
  int64_t blockStart = 0;    ///< Lines of this epoch's order before the current block,
  int64_t dropped = 0;       ///< and how many of them were too long.
  int64_t batchesTaken = 0;  ///< From the current block.

  /// Calls visit(name, field) for what a checkpoint holds. A field that an earlier release lacked keeps its default.
  template <class Position, class Visit>
  static void visitNumbers(Position& position, const Visit& visit) {
    visit("data:epoch", position.epoch);
    visit("data:block-start", position.blockStart);
    visit("data:dropped", position.dropped);
    visit("data:batches-taken", position.batchesTaken);
  }

  void restartEpoch() { *this = {epoch}; }
};

/// The batches of every epoch in turn. The next block is tokenised and sorted on other threads while one is in use.
class TrainingBatches {
 public:
  TrainingBatches(Corpus corpus, Tokenizer tokenizer, const TrainingDataSettings& settings);
  ~TrainingBatches();

  /// Of everything that gives a position its meaning.
  uint64_t fingerprint(uint64_t seed) const;

  /// Must be called once, before `next`.
  void start(uint64_t seed, const DataPosition& position);

  /// The batch for the update that follows `updates` others, which had `labels` labels. Nothing marks the end of an
  /// epoch, and `position` is then at the start of the next; or else a signal has ended the wait for a stream.
  std::optional<Batch> next(int64_t updates = 0, int64_t labels = 0);

  /// Whether the data was a stream that has ended, so that no epoch follows.
  bool hasEnded() const { return ended_; }

  const DataPosition& position() const { return position_; }
  int64_t droppedInLastEpoch() const { return droppedInLastEpoch_; }
  /// Logs what the epoch that has just ended left out.
  void logEpoch() const;

  /// Has the vocabulary learn a batch's source words, and gives the batch their ids. Returns the ids that are new.
  Tokens grow(GrowingVocabulary& vocabulary, Batch& batch, int64_t update) const;

 private:
  struct Block {
    std::vector<Batch> batches;
    DataPosition following;
    int64_t droppedInEpoch = 0;
  };

  Block prepare(DataPosition start);
  void prefetch(const DataPosition& start);

  Corpus corpus_;
  Tokenizer tokenizer_;
  TrainingDataSettings settings_;
  uint64_t seed_ = 0;
  DataPosition position_;
  int64_t droppedInLastEpoch_ = 0;
  std::optional<Block> current_;
  bool ended_ = false;

  // These belong to the thread that prepares a block.
  std::vector<int64_t> order_;
  int64_t orderEpoch_ = 0;
  std::atomic<bool> stopping_ = false;
  std::future<Block> upcoming_;  ///< Last, so that its thread ends before the rest is destroyed.
};

}  // namespace verso
