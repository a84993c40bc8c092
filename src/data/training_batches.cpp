#include "data/training_batches.h"

#include <algorithm>
#include <numeric>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "data/shuffle.h"

namespace verso {
namespace {

/// Lines tokenised between two looks at whether the run is ending.
constexpr int64_t kLinesAtATime = 1 << 15;

}  // namespace

TrainingBatches::TrainingBatches(Corpus corpus, Tokenizer tokenizer, const TrainingDataSettings& settings)
    : corpus_(std::move(corpus)), tokenizer_(std::move(tokenizer)), settings_(settings) {}

TrainingBatches::~TrainingBatches() {
  stopping_ = true;
}

uint64_t TrainingBatches::fingerprint(uint64_t seed) const {
  const BatchingSettings& batching = settings_.batching;
  return random::key(corpus_.checksum(), corpus_.size(), seed, settings_.shuffle, settings_.crop, tokenizer_.maxLength,
                     batching.sentences, batching.sourceTokens, batching.batchesPerBlock, batching.sortBy);
}

void TrainingBatches::start(uint64_t seed, const DataPosition& position) {
  seed_ = seed;
  position_ = position;
  prefetch(position);
}

void TrainingBatches::prefetch(const DataPosition& start) {
  upcoming_ = std::async(std::launch::async, &TrainingBatches::prepare, this, start);
}

std::optional<Batch> TrainingBatches::next(int64_t /*updates*/, int64_t /*labels*/) {
  while (true) {
    if (!current_) {
      current_ = upcoming_.get();
      prefetch(current_->following);
    }
    if (position_.batchesTaken < std::ssize(current_->batches)) {
      return std::move(current_->batches[position_.batchesTaken++]);
    }
    const bool epochEnds = current_->following.epoch != position_.epoch;
    if (epochEnds) droppedInLastEpoch_ = current_->droppedInEpoch;
    position_ = current_->following;
    current_.reset();
    if (epochEnds) return std::nullopt;
  }
}

void TrainingBatches::logEpoch() const {
  if (droppedInLastEpoch_ == 0) return;
  log::info("[data] Skipped {} samples longer than max-length {}", withCommas(droppedInLastEpoch_),
            tokenizer_.maxLength);
}

Tokens TrainingBatches::grow(GrowingVocabulary& vocabulary, Batch& batch, int64_t update) const {
  Sentences& source = batch.streams[0];
  std::vector<std::string_view> words;
  for (int64_t i = 0; i < batch.size(); ++i) {
    const std::vector<std::string_view> all = splitAt(corpus_.text(batch.lines[i], 0), " ");
    words.insert(words.end(), all.begin(), all.begin() + std::ssize(source[i]) - 1);  // It may have been cropped.
  }
  Tokens fresh = vocabulary.learn(words, update);
  for (int64_t i = 0; i < batch.size(); ++i) {
    const Tokens ids = vocabulary.encode(corpus_.text(batch.lines[i], 0));
    std::copy_n(ids.begin(), source[i].size() - 1, source.tokens.begin() + source.offsets[i]);
  }
  return fresh;
}

TrainingBatches::Block TrainingBatches::prepare(DataPosition start) {
  if (orderEpoch_ != start.epoch) {
    order_.resize(corpus_.size());
    std::iota(order_.begin(), order_.end(), 0);
    if (settings_.shuffle == Shuffle::Data)
      shuffle(order_, random::key(random::Purpose::CorpusOrder, seed_, start.epoch));
    orderEpoch_ = start.epoch;
  }

  DataPosition end{start.epoch, start.blockStart, start.dropped};
  std::vector<Example> examples;
  const int64_t wanted = settings_.batching.blockSize();
  while (std::ssize(examples) < wanted && end.blockStart < corpus_.size() && !stopping_) {
    const int64_t count = std::min({wanted - std::ssize(examples), corpus_.size() - end.blockStart, kLinesAtATime});
    const auto textOf = [&](int64_t line, size_t stream) { return corpus_.text(line, stream); };
    for (Example& example : tokenizer_.encode(std::span(order_).subspan(end.blockStart, count), textOf)) {
      if (example.cropped && !settings_.crop) {
        ++end.dropped;
      } else {
        examples.push_back(std::move(example));
      }
    }
    end.blockStart += count;
  }
  require(end.dropped < corpus_.size(), "all {} lines of {} exceed max-length {}; raise it, or set max-length-crop",
          corpus_.size(), corpus_.paths().front(), tokenizer_.maxLength);

  Block block{makeBatches(std::move(examples), settings_.batching),
              end.blockStart < corpus_.size() ? end : DataPosition{start.epoch + 1}, end.dropped};
  if (settings_.shuffle != Shuffle::Nothing) {
    shuffle(block.batches, random::key(random::Purpose::BatchOrder, seed_, start.epoch, start.blockStart));
  }
  return block;
}

}  // namespace verso
