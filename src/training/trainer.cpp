#include "training/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/failure.h"
#include "common/log.h"
#include "common/text.h"
#include "data/bytes.h"
#include "tensors/functional/random.h"

namespace verso {
namespace {

/// A few non-finite gradients can be bad batches; this many in a row are bad weights.
constexpr int kFailuresThatMeanDivergence = 10;
/// Updates between looks at that count, each of which makes the host wait for the device.
constexpr int64_t kDivergenceCheckPeriod = 100;

}  // namespace

Trainer::Trainer(Replicas& replicas, TrainingData& data, TrainingSettings settings, const OptimizerPlan& plan,
                 ModelSpec spec, RunFolder* folder)
    : replicas_(replicas),
      job_(replicas.job()),
      data_(data),
      settings_(std::move(settings)),
      folder_(folder),
      checkpoint_(folder, std::move(spec), replicas, data.growing.get(), settings_.numberedStates) {
  const Start start = startReplicas(replicas, data, settings_.start, plan);
  progress_ = start.progress;
  if (folder_ != nullptr && settings_.start.from.kind == RunStart::Kind::Checkpoint)
    folder_->resumeFrom(TensorFile(settings_.start.from.file));
  if (start.saveIsUnfinished) {
    log::info("[training] {} is missing or older than the checkpoint; writing it again", settings_.start.files.model());
    save(Writing::Now);
  }

  updatesAtStart_ = progress_.updates;
  progress_.fallbacks = settings_.fallbacks;
  if (settings_.start.seed != 0) progress_.seed = settings_.start.seed;
  startData(job_, *data.batches, settings_.start, progress_);
  if (!settings_.start.restoreDataPosition) {
    // The next progress line is about the new text alone.
    progress_.forgetRecent();
    replicas_.forEach([](Replica& replica) { replica.optimizer->clearLossSum(); });
  }
  if (!settings_.validation.metrics.empty())
    validator_.emplace(replicas, checkpoint_, data, settings_.validation, settings_.epoch);
  reviewRecords();
}

void Trainer::reviewRecords() {
  const uint64_t before = progress_.validationFingerprint;
  if (validator_) progress_.validationFingerprint = validator_->fingerprint();
  const bool hasOtherText = before != 0 && before != progress_.validationFingerprint && !progress_.metrics.empty();
  if (hasOtherText)
    log::warn("[training] The validation text has changed, so the best scores and the stalls start over");
  if (hasOtherText || settings_.start.resetBestScores) {
    progress_.metrics.clear();
    progress_.validationDue = progress_.updates > 0 || progress_.validationDue;  // The weights so far set the mark.
    if (folder_ != nullptr) folder_->releaseBestModels();
  }
  if (hasOtherText) progress_.mostStalls = 0;
  for (auto& [name, metric] : progress_.metrics) metric.stalls = settings_.start.resetStalls ? 0 : metric.stalls;
}

std::optional<std::string> Trainer::reasonToStop() const {
  for (const Amount& limit : settings_.limits) {
    if (settings_.epoch.reaches(limit, progress_))
      return fmt::format(
          "The limit of {} is reached; raise it to train on ({})", limit.text(),
          limit.text() == settings_.rate.linearEnd.text() ? "lr-decay-linear" : "after, after-epochs or after-batches");
  }
  if (progress_.pace.end > 0 && settings_.epoch.reaches(settings_.rate.end(progress_), progress_))
    return fmt::format("The time-budget of {} is used up; raise it to train on", durationText(settings_.timeBudget));
  const PruningSettings& pruning = settings_.optimizer.pruning;
  const bool isPruning = !pruning.patterns.empty() && progress_.updates < pruning.end;
  if (const int patience = settings_.validation.patience;
      patience > 0 && !isPruning && settings_.validation.stalls(progress_) >= patience)
    return fmt::format("Validation has stalled {} times; pass --valid-reset-stalled to train on", patience);
  if (data_.batches->hasEnded()) return "The input has ended";
  return std::nullopt;
}

Trainer::Ending Trainer::run() {
  try {
    train();
  } catch (const Divergence&) {
    throw;
  } catch (const SharedFailure&) {
    saveAfterFailure();
    job_.meet();  // The first process to report a failure ends the job, even in the middle of that save.
    throw;
  } catch (const std::exception&) {
    // A save needs all processes, and the others know nothing of this failure.
    if (job_.processes().count() == 1) saveAfterFailure();
    throw;
  }
  const bool stopped = job_.shouldStop();
  log::info("{}", stopped ? "Training interrupted (via signal)." : "Training finished");
  return stopped ? Ending::Stopped : Ending::Finished;
}

void Trainer::train() {
  job_.meet();
  log::info("Training started");
  recorder_.emplace(settings_.recording, folder_, progress_);
  if (settings_.timeBudget > 0) {
    pacer_.emplace(settings_.rate, settings_.timeBudget, overheads(), progress_, settings_.clock.seconds());
  } else {
    progress_.pace = {};
  }
  status_.emplace(settings_.limits, settings_.rate, settings_.epoch, settings_.validation, data_.batches->corpusSize(),
                  progress_);
  if (validator_ && progress_.validationDue) {
    validate();
    if (!progress_.newBestMetrics().empty()) save(Writing::InBackground);
  }
  log_.emplace(settings_.display, settings_.epoch, progress_, replicas_.first().optimizer->state());
  while (!job_.shouldStop() && !reasonToStop()) step();

  const std::optional<std::string> reason = reasonToStop();
  if (unsaved_) requireSoundWeights();
  if (!job_.shouldStop() && validator_ && progress_.lastValidated != progress_.updates) validate();
  if (unsaved_) save(Writing::Now);
  checkpoint_.finishWriting();
  status_.reset();
  if (reason) log::info("[training] {}", *reason);
}

void Trainer::requireSoundWeights() {
  checkedState(/*toleratedFailures=*/0);
  require<Divergence>(givesFiniteScores(),
                      "training has diverged in update {}, which was not saved; lower learn-rate or lengthen lr-warmup",
                      progress_.updates);
}

void Trainer::saveAfterFailure() {
  if (isUpdatingWeights_ || !status_ || checkpoint_.hasFailed()) return;
  try {
    // A validation may have been cut short while the model showed the averaged weights.
    replicas_.forEach([](Replica& replica) {
      if (replica.published) replica.parameters().show(replica.parameters().values());
      replica.published.reset();
    });
    if (unsaved_) {
      requireSoundWeights();
      save(Writing::Now);
    }
    checkpoint_.finishWriting();
  } catch (const std::exception& failure) {
    log::warn("The last updates could not be saved: {}", asException(failure).what());
  }
}

std::optional<Batch> Trainer::nextBatch() {
  std::optional<Batch> batch;
  const auto fetch = [&] { batch = data_.batches->next(progress_.updates, progress_.labels); };
  try {
    settings_.waitsForInput ? job_.withoutTimeout(fetch) : fetch();
  } catch (const Exception& failure) {
    throw SharedFailure(failure);  // The data fails at the same batch in every process.
  }
  return batch;
}

void Trainer::step() {
  checkpoint_.checkWriting();
  std::optional<Batch> batch = nextBatch();
  if (!batch) {
    const int64_t epoch = std::exchange(progress_.data, data_.batches->position()).epoch;
    if (progress_.data.epoch != epoch) endEpoch();
    return;
  }

  const int64_t labels = std::ssize(batch->target().tokens);
  if (data_.growing) growVocabulary(*batch);
  update(*batch);
  probe_ = batch->slice(batch->size() - 1, 1);
  adjustAfterUpdate(labels);
  if (pacer_) reviewPace();
  status_->afterUpdate(progress_);
  reportAndSave(labels);
}

void Trainer::growVocabulary(Batch& batch) {
  GrowingVocabulary& vocabulary = *data_.growing;
  const Tokens fresh = data_.batches->grow(vocabulary, batch, progress_.updates + 1);
  if (fresh.empty()) return;

  const Parameters::Part& table = replicas_.first().parameters().parts().at(settings_.optimizer.growingTable);
  std::vector<float> values;
  for (const TokenId id : fresh) {
    const uint64_t key =
        random::keyWithText(random::key(random::Purpose::Initialisation, progress_.seed), vocabulary.token(id));
    const std::vector<float> row = Parameters::initialValues(table, key, table.cols);
    values.insert(values.end(), row.begin(), row.end());
  }
  replicas_.forEach([&](Replica& replica) { replica.optimizer->restartRows(vocabulary.size(), fresh, values); });
}

void Trainer::update(const Batch& batch) {
  const uint64_t dropoutSeed = random::key(random::Purpose::Dropout, progress_.seed, progress_.updates);
  const Objective objective(settings_.objective, batch);
  const int64_t labels = std::ssize(batch.target().tokens);
  std::atomic<bool> pruned = false;
  replicas_.forEach([&](Replica& replica) {
    Optimizer& optimizer = *replica.optimizer;
    const std::pair share = shareOfBatch(batch, replica.communicator->rank(), replica.communicator->size());
    int64_t left = share.second;
    const auto addPass = [&](const Batch& slice) {
      objective.addPass(replica.graph, *replica.model, slice, dropoutSeed, optimizer.loss(), optimizer.lossScale());
      if (slice.size() == left) optimizer.sendGradientsDuring(replica.graph);
    };
    if (left > 0) {
      runInPasses(replica.graph, Graph::Mode::Training, batch.slice(share.first, left), settings_.passes, addPass,
                  [&](const Batch& slice) { left -= slice.size(); });
    }
    isUpdatingWeights_ = true;
    pruned = optimizer.update(settings_.rate.rate(progress_), labels, progress_.updates);
  });
  isUpdatingWeights_ = false;
  unsaved_ = true;
  progress_.data = data_.batches->position();
  if (pruned) progress_.metrics.clear();  // A denser model's scores must not keep it as the best one.

  for (int64_t* count : {&progress_.updates, &progress_.batchesInEpoch, &progress_.recentUpdates}) *count += 1;
  for (int64_t* count : {&progress_.labels, &progress_.recentLabels}) *count += labels;
  for (int64_t* count : {&progress_.sentencesInEpoch, &progress_.recentSentences}) *count += batch.size();
  progress_.recentOtherCounts += objective.count() - static_cast<double>(labels);
}

void Trainer::adjustAfterUpdate(int64_t labels) {
  const RateSchedule& rate = settings_.rate;
  progress_.warmUpStart = progress_.nextWarmUpStart;
  if (rate.steps.isDueAtUpdate(progress_)) decayRate(fmt::format("after {} batches", progress_.updates));
  if (rate.warmsUpAtStart && progress_.updates == updatesAtStart_ + 1) rate.restartWarmUp(progress_);
  rate.cycleWarmUp(progress_);

  if (settings_.realignPeriod.isDue(progress_, labels))
    replicas_.forEach([](Replica& replica) { replica.optimizer->realignCopies(); });
  if (settings_.replacePeriod.isDue(progress_, labels)) {
    log::info("Replacing master parameters with smoothed parameters");
    replicas_.forEach([](Replica& replica) { replica.optimizer->replaceWeightsByAverage(); });
  }
}

Pacer::Overheads Trainer::overheads() const {
  // A checkpoint and a few models have about this many bytes for each weight, and a slow disk takes this long for one.
  constexpr double kSecondsPerWeight = 24 / 200e6;
  constexpr double kSecondsToExit = 0.3;
  Pacer::Overheads spent{.savingSeconds =
                             kSecondsToExit +
                             kSecondsPerWeight * static_cast<double>(replicas_.first().parameters().count())};
  if (!validator_) return spent;
  spent.validationPeriod = settings_.validation.period;
  for (const Example& example : data_.validationExamples())
    spent.validationLabels += settings_.validation.costOfALabel() * static_cast<double>(example.sides.back().size());
  return spent;
}

/// The clock of the process that leads counts for all.
void Trainer::reviewPace() {
  const Pace own = pacer_->review(progress_, settings_.clock.seconds());
  progress_.pace = bytes::unpack<Pace>(job_.fromLeader(bytes::pack(own)));
}

void Trainer::decayRate(const std::string& when) {
  const StepDecay& decay = settings_.rate.steps;
  progress_.rateFactor *= decay.factor;
  log::info("Decaying learning rate to {:g} {}", settings_.rate.rate(progress_), when);
  if (decay.resetsOptimizer) {
    log::info("Resetting optimizer statistics");
    replicas_.forEach([](Replica& replica) { replica.optimizer->forgetMoments(); });
  }
  if (decay.repeatsWarmUp) {
    log::info("Restarting learning rate warmup");
    settings_.rate.restartWarmUp(progress_);
  }
}

void Trainer::reportAndSave(int64_t labels) {
  if (const Amount& point = settings_.forcedDivergence; point.count > 0 && point.measure(progress_) > point.count)
    throw Divergence("training counts as diverged after {}, as throw-on-divergence asks", point.text());
  if (log_->isDue(progress_, labels)) {
    const UpdateState state = checkedState(kFailuresThatMeanDivergence - 1);
    recorder_->add(log_->write(progress_, state, labels, settings_.rate.rate(progress_)), progress_);
    if (data_.growing) log::info("[data] The source vocabulary has {} words", withCommas(data_.growing->words()));
    replicas_.forEach([](Replica& replica) { replica.optimizer->clearLossSum(); });
  }

  if (settings_.validation.period.isDue(progress_, labels)) progress_.validationDue = true;
  const bool validates = validator_ && progress_.validationDue;
  const bool saves = settings_.savePeriod.isDue(progress_, labels);
  if (!validates && !saves && progress_.updates % kDivergenceCheckPeriod != 0) return;
  // Weights that may be broken replace nothing.
  if (checkedState(kFailuresThatMeanDivergence - 1).failedInARow > 0 || (!validates && !saves) || !givesFiniteScores())
    return;

  // The checkpoint comes after validation, and with every best model, so that it knows the scores of those on disk.
  if (saves && settings_.numberedModels) progress_.numberedAt = progress_.updates;
  if (validates) validate();
  if (saves || !progress_.newBestMetrics().empty()) save(Writing::InBackground);
  status_->resume();
}

void Trainer::endEpoch() {
  unsaved_ = true;
  log::info("Seen {} samples", withCommas(progress_.sentencesInEpoch));
  data_.batches->logEpoch();
  log::info("Starting data epoch {} in logical epoch {}", progress_.data.epoch, settings_.epoch.text(progress_));
  status_->noteEpochEnd(progress_);
  progress_.batchesInEpoch = progress_.sentencesInEpoch = 0;
  progress_.warmUpStart = progress_.nextWarmUpStart;
  if (settings_.rate.steps.isDueAtEpoch(progress_)) decayRate(fmt::format("in epoch {}", progress_.data.epoch));
  settings_.rate.cycleWarmUp(progress_);
}

UpdateState Trainer::checkedState(int toleratedFailures) {
  const UpdateState state = replicas_.first().optimizer->state();
  status_->noteLoss(progress_, state.lossSum);
  require<Divergence>(
      state.failedInARow <= toleratedFailures,
      "training has diverged: no gradient has been finite since update {}, and nothing was saved after it; lower "
      "learn-rate or lengthen lr-warmup",
      progress_.updates - static_cast<int64_t>(state.skippedInARow));
  require<Divergence>(
      state.diverged == 0,
      "training has diverged: by update {}, the loss has risen by more than throw-on-divergence allows, and "
      "nothing was saved after that; lower learn-rate or lengthen lr-warmup",
      progress_.updates);
  return state;
}

bool Trainer::givesFiniteScores() {
  Cost cost;
  if (probe_ && job_.leads())
    cost.addSentence(scoreSentences(replicas_.first().graph, *replicas_.first().model, *probe_).front().tokenScores);
  return job_.leaderSays(std::isfinite(cost.loss));
}

void Trainer::validate() {
  const int64_t stallsBefore = settings_.validation.stalls(progress_);
  const Stopwatch stopwatch;
  replicas_.withPublished([&] {
    const std::optional<Measurement> result = validator_->validate(progress_);
    if (result) recorder_->add(*result, progress_);
    unsaved_ = unsaved_ || result;
  });
  if (pacer_) pacer_->noteValidation(stopwatch.seconds());

  const int64_t stalls = settings_.validation.stalls(progress_);
  progress_.mostStalls = std::max(progress_.mostStalls, stalls);
  if (stalls > stallsBefore && settings_.rate.steps.isDueAtStall(stalls))
    decayRate(fmt::format("after having stalled {} time(s)", stalls));
}

void Trainer::save(Writing writing) {
  checkpoint_.save(progress_, writing);
  unsaved_ = false;
  hasSaved_ = true;
}

}  // namespace verso
