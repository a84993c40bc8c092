#include "data/training_batches.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <utility>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "data/bytes.h"
#include "data/survey.h"
#include "tensors/functional/random.h"

namespace verso {
namespace {

constexpr double kMaxFittedTokens = 1 << 30;
/// The warm-up leaves a batch about this many labels.
constexpr size_t kLeastWarmUpLabels = 256;

/// To a multiple of the largest power of two, from 1, that adds no more than a quarter.
double roundedUp(double parts) {
  for (int power = parts >= 1 ? std::ilogb(parts) : 0; power >= 0; --power) {
    const double rounded = std::ldexp(std::ceil(std::ldexp(parts, -power)), power);
    if (rounded <= 1.25 * parts) return rounded;
  }
  return parts;
}

/// Empty while all of these are at their defaults. Checkpoints hold the fingerprint, so the spelling must never change.
std::string textOptions(const TrainingDataSettings& settings, const Tokenizer& tokenizer) {
  const auto describe = [](const TrainingText& text, bool fits, bool readsPieces) {
    std::string options = fmt::format("{} {} {} {} {} {} {} {} {}", text.source.columns, text.source.joined,
                                      text.alignmentField.value_or(-1), text.weightField.value_or(-1), text.weighsWords,
                                      text.allCapsEvery, text.titleCaseEvery, fits, readsPieces);
    for (const size_t field : text.source.picked) options += fmt::format(" field {}", field);
    for (const float alpha : text.alphas) options += fmt::format(" alpha {}", alpha);
    return text.filter ? options + " filtered" : options;
  };
  const std::string options = describe(settings.text, settings.fit.tokensPerPass > 0, tokenizer.readsPieces);
  return options == describe({}, false, false) ? "" : options;
}

}  // namespace

TrainingBatches::TrainingBatches(std::optional<ChunkedCorpus> corpus, Tokenizer tokenizer,
                                 const TrainingDataSettings& settings, Peers& processes, const StopToken& stop) {
  std::unique_ptr<RecordSource> source;
  corpus_ = bytes::unpack<Summary>(onFirstProcess(processes, [&] {
    const Summary summary = corpus ? Summary{corpus->size(), corpus->checksum()} : Summary{};
    source =
        corpus ? readFrom(std::move(*corpus), settings.shuffle == Shuffle::Data) : streamFrom(settings.text.source);
    return bytes::pack(summary);
  }));
  maker_ = std::make_shared<BlockMaker>(std::move(source), std::move(tokenizer), settings, processes, stop);
}

// Every process has asked for the same block by now, so the round that tells of the stop finds all of them.
TrainingBatches::~TrainingBatches() {
  maker_->exchange().close();
  if (!thread_.joinable()) return;
  if (std::uncaught_exceptions() > 0 && maker_->exchange().abandon()) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

uint64_t TrainingBatches::fingerprint(uint64_t seed) const {
  const BatchingSettings& batching = settings().batching;
  return random::keyWithText(random::key(corpus_.checksum, corpus_.size, seed, settings().shuffle, settings().text.crop,
                                         maker_->tokenizer().maxLength, batching.sentences, batching.sourceTokens,
                                         batching.batchesPerBlock, batching.sortBy),
                             textOptions(settings(), maker_->tokenizer()));
}

void TrainingBatches::start(uint64_t seed, const DataPosition& position) {
  seed_ = seed;
  position_ = position;
  require(position.blockStart >= 0 && position.batchesTaken >= 0 && position.shuffleBytes >= 0,
          "the checkpoint's position in the data is negative; pass --no-restore-corpus");
  if (!isStream()) log::info("[data] Done reading {} sentences", withCommas(corpus_.size));
  if (position.shuffleBytes == 0) {
    position_.keepsMalformed = position.batchesTaken > 0 ? 1 : 0;
    position_.shuffleBytes = settings().shuffleBytes;
  }
  adoptFit();
  prefetch(position_);
}

/// A resumed run keeps its budget on any number of devices, unless the options now give each another share.
void TrainingBatches::adoptFit() {
  const BatchFit& fit = settings().fit;
  if (fit.tokensPerPass == 0) {
    position_.fittedTokens = position_.fittedShare = 0;
    return;
  }
  const auto tokensOn = [&](int devices) {
    return static_cast<int64_t>(std::clamp(std::ceil(fit.passes * fit.tokensPerPass * devices), 1.0, kMaxFittedTokens));
  };
  if (position_.fittedShare != tokensOn(1)) {
    if (position_.fittedTokens > 0 && position_.fittedTokens != tokensOn(fit.devices)) {
      log::warn("[batching] The options have changed the batch from {} tokens; the current maxi-batch starts over",
                withCommas(position_.fittedTokens));
      position_.batchesTaken = 0;
    }
    position_.fittedShare = tokensOn(1);
    position_.fittedTokens = tokensOn(fit.devices);
  }
  log::info("[batching] A batch has up to {} tokens ({})", withCommas(position_.fittedTokens),
            position_.fittedTokens == tokensOn(fit.devices)
                ? fmt::format("{} in the workspace, devices: {}, optimizer-delay: {:g}", withCommas(fit.tokensPerPass),
                              fit.devices, fit.passes)
                : "as in the checkpoint, from another number of devices");
}

DataPosition TrainingBatches::after(const Block& block) const {
  DataPosition following = block.end;
  if (!block.endsEpoch) return following;
  following.restartEpoch();
  ++following.epoch;
  following.shuffleBytes = settings().shuffleBytes;
  return following;
}

void TrainingBatches::prefetch(const DataPosition& start) {
  std::packaged_task<std::optional<Block>()> task(
      [maker = maker_, seed = seed_, start] { return maker->make(seed, start); });
  upcoming_ = task.get_future();
  thread_ = std::thread(std::move(task));
}

bool TrainingBatches::takeBlock() {
  if (!upcoming_.valid()) return false;
  thread_.join();
  current_ = upcoming_.get();
  if (!current_) return false;
  if (!(isStream() && current_->endsEpoch)) prefetch(after(*current_));

  if (isStream() && !std::exchange(isSurveyed_, true))
    logSurvey(current_->records, settings().text, maker_->tokenizer());
  if (current_->streamDiffers) {
    log::warn(
        "[data] The first {} lines of standard input have changed, and were passed over; --no-restore-corpus "
        "trains on them",
        withCommas(position_.blockStart));
  }
  for (const Notice& notice : current_->records.notices) {
    const int64_t logged = ++noticesLogged_[notice.reason];
    if (logged <= kNoticesOfAKind)
      log::warn("[data] {}{}", notice.message, logged == kNoticesOfAKind ? " (the last such warning)" : "");
  }
  return true;
}

std::optional<Batch> TrainingBatches::next(int64_t updates, int64_t labels) {
  while (current_ || takeBlock()) {
    const int64_t batches = std::ssize(current_->batches);
    if (position_.batchesTaken < batches) return takeBatch(updates, labels);

    const bool endsEpoch = current_->endsEpoch;
    const int64_t surplus = position_.batchesTaken - batches;  // Marian counts batches from the start of the epoch.
    current_->end.skipped[Skip::WarmUp] = position_.skipped[Skip::WarmUp];
    if (endsEpoch) skippedInLastEpoch_ = current_->end.skipped;
    position_ = after(*current_);
    current_.reset();
    if (endsEpoch) {
      ended_ = isStream();
      break;
    }
    position_.batchesTaken = surplus;
  }
  return std::nullopt;
}

double TrainingBatches::warmUpFraction(int64_t updates, int64_t labels) const {
  using Unit = BatchWarmUp::Unit;
  const BatchWarmUp& warmUp = settings().warmUp;
  const int64_t progress = warmUp.unit == Unit::Updates  ? updates
                           : warmUp.unit == Unit::Labels ? labels
                                                         : position_.epoch;
  if (progress >= warmUp.length) return 1;
  double fraction = static_cast<double>(progress) / static_cast<double>(warmUp.length);
  // While batches grow in step with the updates, labels grow with their square.
  if (warmUp.unit == Unit::Labels) fraction = std::sqrt(fraction);
  const int64_t pass = settings().fit.tokensPerPass;
  const double parts = pass > 0 ? static_cast<double>(position_.fittedTokens) / static_cast<double>(pass) : 1;
  return warmUp.roundsUp ? std::min(roundedUp(fraction * parts) / parts, 1.0) : fraction;
}

Batch TrainingBatches::takeBatch(int64_t updates, int64_t labels) {
  const std::vector<int64_t>& members = current_->batches[position_.batchesTaken++];
  // The margin keeps 0.3 × 10 from rounding up to 4.
  const double wanted = warmUpFraction(updates, labels) * static_cast<double>(members.size()) - 1e-6;
  Batch batch;
  for (const int64_t i : members) {
    batch.add(current_->records.sentences, i);
    if (static_cast<double>(batch.size()) >= wanted && batch.target().tokens.size() >= kLeastWarmUpLabels) break;
  }
  position_.skipped[Skip::WarmUp] += std::ssize(members) - batch.size();
  return batch;
}

std::vector<std::string> TrainingBatches::describe(const SkipCounts& skipped) const {
  std::vector<std::string> lines;
  const auto report = [&](Skip reason, const std::string& why) {
    if (skipped[reason] > 0) lines.push_back(fmt::format("{} samples {}", withCommas(skipped[reason]), why));
  };
  report(Skip::TooLong, fmt::format("longer than max-length {}", maker_->tokenizer().maxLength));
  report(Skip::Encoding, "with invalid UTF-8 or NUL bytes");
  report(Skip::Columns, "with the wrong number of columns");
  report(Skip::Alignment, "with a bad alignment");
  report(Skip::Weights, "with bad weights");
  report(Skip::WarmUp, "that mini-batch-warmup cut from their batches");
  for (const Skip flaw : kFlaws)
    report(flaw, flaw == Skip::Validation ? "that are kept for validation" : clauseFor(flaw));
  return lines;
}

void TrainingBatches::logEpoch() const {
  for (const std::string& line : describe(skippedInLastEpoch_)) log::info("[data] Skipped {}", line);
}

Tokens TrainingBatches::grow(GrowingVocabulary& vocabulary, Batch& batch, int64_t update) const {
  Sentences& source = batch.sides[0];
  std::vector<std::string_view> words;
  for (int64_t i = 0; i < batch.size(); ++i) {
    const std::vector<std::string_view> all = splitAt(batch.sourceTexts[i], " ");
    words.insert(words.end(), all.begin(), all.begin() + std::ssize(source[i]) - 1);  // It may have been cropped.
  }
  Tokens fresh = vocabulary.learn(words, update);
  for (int64_t i = 0; i < batch.size(); ++i) {
    Tokens ids = vocabulary.encode(batch.sourceTexts[i]);
    ids.resize(source[i].size() - 1);
    maker_->tokenizer().finish(ids, 0);
    std::copy(ids.begin(), ids.end(), source.tokens.begin() + source.offsets[i]);
  }
  return fresh;
}

}  // namespace verso
