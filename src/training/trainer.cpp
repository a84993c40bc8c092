#include "training/trainer.h"

#include <algorithm>
#include <ctime>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "tensors/functional/random.h"

namespace verso {
namespace {

/// A few non-finite gradients can be bad batches; this many in a row are bad weights.
constexpr int kFailuresThatMeanDivergence = 10;
/// Updates between looks at that count, each of which makes the host wait for the device.
constexpr int64_t kDivergenceCheckPeriod = 100;

}  // namespace

Trainer::Trainer(Graph& graph, Model& model, TrainingData data, TrainingSettings settings, ModelTexts texts)
    : graph_(graph),
      model_(model),
      data_(std::move(data)),
      settings_(std::move(settings)),
      checkpoint_(settings_.modelPath, std::move(texts), graph.backend(), model.parameters(), data_.growing.get()) {
  allocateForTraining(model.parameters(), graph.backend(), graph.workingType(), settings_.optimizer);
  log::info("[training] {} parameters on {}, in {}", withCommas(model.parameters().count()), graph.backend().describe(),
            nameOf(graph.workingType()));
  loadOrInitialise();
  startData();
  if (data_.validation) validator_.emplace(*data_.validation, model, data_.validationTokenizer, settings_.validation);
}

void Trainer::loadOrInitialise() {
  Parameters& parameters = model_.parameters();
  const std::string& path = settings_.modelPath;
  if (settings_.reload && fileExists(Checkpoint::statePathOf(path))) {
    log::info("Loading model from {}", path);
    const NpzReader state = checkpoint_.openState();
    checkpoint_.restoreWeights(state);
    progress_ = checkpoint_.restore(state, optimizer_.emplace(graph_.backend(), parameters, settings_.optimizer));
    if (settings_.seed != 0) progress_.seed = settings_.seed;
    if (settings_.resetBestScores) progress_.metrics.clear();
    for (auto& [name, metric] : progress_.metrics) metric.stalls = settings_.resetStalls ? 0 : metric.stalls;
    return;
  }

  progress_.seed = settings_.seed != 0 ? settings_.seed : std::time(nullptr);
  log::info("[training] Using the seed {}", progress_.seed);
  if (settings_.reload && fileExists(path)) {
    log::info("Loading model from {}", path);
    parameters.load(NpzReader(path));
  } else {
    setInitialWeights(graph_.backend(), model_, settings_.initialWeights, data_.vocabularies, progress_.seed);
  }
  optimizer_.emplace(graph_.backend(), parameters, settings_.optimizer);
}

void Trainer::startData() {
  const uint64_t fingerprint = data_.batches->fingerprint(progress_.seed);
  if (progress_.updates > 0) {
    const bool changed = fingerprint != progress_.dataFingerprint;
    if (changed)
      log::warn("[data] The corpus, its batching or the seed has changed; epoch {} starts over", progress_.data.epoch);
    if (changed || !settings_.restoreDataPosition) {
      progress_.data.restartEpoch();
      progress_.batchesInEpoch = progress_.sentencesInEpoch = 0;
    } else {
      log::info("[data] Restoring the corpus state to epoch {}, batch {}", progress_.data.epoch, progress_.updates);
    }
  }
  progress_.dataFingerprint = fingerprint;
  data_.batches->start(progress_.seed, progress_.data);
}

std::optional<std::string> Trainer::reasonToStop() const {
  for (const Amount& limit : settings_.limits) {
    if (limit.isReached(progress_))
      return fmt::format("The limit of {} is reached; raise it to train on (after, after-epochs or after-batches)",
                         limit.text());
  }
  const PruningSettings& pruning = settings_.optimizer.pruning;
  const bool isPruning = !pruning.patterns.empty() && progress_.updates < pruning.end;
  if (validator_ && !isPruning && settings_.validation.hasStalled(progress_)) {
    return fmt::format("Validation has stalled {} times; pass --valid-reset-stalled to train on",
                       settings_.validation.patience);
  }
  return std::nullopt;
}

void Trainer::run(const std::atomic<bool>& interrupted) {
  log::info("Training started");
  if (validator_ && progress_.validationDue && validate()) save();
  sinceDisplay_ = {};
  labelsAtDisplay_ = progress_.labels;
  skippedAtDisplay_ = optimizer_->state().skipped;
  while (!interrupted && !reasonToStop()) {
    std::optional<Batch> batch = data_.batches->next(progress_.updates, progress_.labels);
    progress_.data = data_.batches->position();
    unsaved_ = true;
    if (batch) {
      if (data_.growing) growVocabulary(*batch);
      update(*batch);
      afterUpdate(std::ssize(batch->target().tokens), interrupted);
    } else {
      endEpoch();
    }
  }

  const std::optional<std::string> reason = reasonToStop();
  if (unsaved_) checkedState(/*toleratedFailures=*/0);
  if (!interrupted && validator_ && progress_.lastValidated != progress_.updates) validate();
  if (unsaved_) save();
  if (reason) log::info("[training] {}", *reason);
  log::info("{}", interrupted ? "Training interrupted (via signal)." : "Training finished");
}

void Trainer::growVocabulary(Batch& batch) {
  GrowingVocabulary& vocabulary = *data_.growing;
  const Tokens fresh = data_.batches->grow(vocabulary, batch, progress_.updates + 1);
  if (fresh.empty()) return;

  const Parameters::Part& table = model_.parameters().parts().at(settings_.optimizer.growingTable);
  std::vector<float> values;
  for (const TokenId id : fresh) {
    const uint64_t key =
        random::keyWithText(random::key(random::Purpose::Initialisation, progress_.seed), vocabulary.token(id));
    const std::vector<float> row = Parameters::initialValues(table, key, table.cols);
    values.insert(values.end(), row.begin(), row.end());
  }
  optimizer_->restartRows(vocabulary.size(), fresh, values);
}

void Trainer::update(const Batch& batch) {
  const uint64_t dropoutKey = random::key(random::Purpose::Dropout, progress_.seed, progress_.updates);
  const Objective objective(settings_.objective, batch);
  runInPasses(graph_, Graph::Mode::Training, batch, settings_.passes, [&](const Batch& slice) {
    objective.addPass(graph_, model_, slice, dropoutKey, optimizer_->loss(), optimizer_->lossScale());
  });
  const int64_t labels = std::ssize(batch.target().tokens);
  const bool pruned = optimizer_->update(settings_.rate.rate(progress_), labels, progress_.updates);
  if (pruned) progress_.metrics.clear();  // A denser model's scores must not keep it as the best one.

  for (int64_t* count : {&progress_.updates, &progress_.batchesInEpoch, &progress_.recentUpdates}) *count += 1;
  for (int64_t* count : {&progress_.labels, &progress_.recentLabels}) *count += labels;
  for (int64_t* count : {&progress_.sentencesInEpoch, &progress_.recentSentences}) *count += batch.size();
}

void Trainer::afterUpdate(int64_t labels, bool interrupted) {
  if (progress_.updates <= settings_.displayFirst || settings_.displayPeriod.isDue(progress_, labels)) display(labels);

  if (settings_.validation.period.isDue(progress_, labels)) progress_.validationDue = true;
  const bool validates = validator_ && !interrupted && progress_.validationDue;
  const bool saves = settings_.savePeriod.isDue(progress_, labels);
  if (!validates && !saves && progress_.updates % kDivergenceCheckPeriod != 0) return;
  // Weights whose last gradient was not finite may be broken, so they replace nothing.
  if (checkedState(kFailuresThatMeanDivergence - 1).failedInARow > 0) return;

  // The checkpoint comes after validation, and with every best model, so that it knows the scores of those on disk.
  const bool savedBest = validates && validate();
  if (saves && settings_.numberedModels) {
    const std::string stem = settings_.modelPath.substr(0, settings_.modelPath.rfind('.'));
    checkpoint_.saveModel(fmt::format("{}.iter{}.npz", stem, progress_.updates), optimizer_->publish().weights);
  }
  if (saves || savedBest) save();
}

void Trainer::endEpoch() {
  log::info("Seen {} samples", withCommas(progress_.sentencesInEpoch));
  data_.batches->logEpoch();
  log::info("Starting data epoch {0} in logical epoch {0}", progress_.data.epoch);
  progress_.batchesInEpoch = progress_.sentencesInEpoch = 0;
}

UpdateState Trainer::checkedState(int toleratedFailures) const {
  const UpdateState state = optimizer_->state();
  require(state.failedInARow <= toleratedFailures,
          "training has diverged: no gradient has been finite since update {}, and nothing was saved after it; lower "
          "learn-rate or lengthen lr-warmup",
          progress_.updates - static_cast<int64_t>(state.skippedInARow));
  return state;
}

void Trainer::display(int64_t lastLabels) {
  const UpdateState state = checkedState(kFailuresThatMeanDivergence - 1);
  const Cost cost{state.lossSum, progress_.recentLabels, progress_.recentSentences};
  std::string costText = fmt::format("{:.8f}", cost.as(settings_.costType));
  if (settings_.costType == CostType::Sum) {
    costText = settings_.displayLabelCounts
                   ? fmt::format("{:.8f} * {} @ {} after {}", cost.as(CostType::MeanPerWord), withCommas(cost.labels),
                                 withCommas(lastLabels), withCommas(progress_.labels))
                   : fmt::format("{:.8f}", cost.loss / static_cast<double>(progress_.recentUpdates));
  }
  const double seconds = sinceDisplay_.seconds();
  log::info("Ep. {} : Up. {} : Sen. {} : Cost {} : Time {:.2f}s : {:.2f} words/s : gNorm {:.4f}{}",
            progress_.data.epoch, progress_.updates, withCommas(progress_.sentencesInEpoch), costText, seconds,
            static_cast<double>(progress_.labels - labelsAtDisplay_) / seconds, state.norm.average,
            settings_.displayRate ? fmt::format(" : L.r. {:.4e}", settings_.rate.rate(progress_)) : "");
  if (data_.growing) log::info("[data] The source vocabulary has {} words", withCommas(data_.growing->words()));
  if (state.skipped > skippedAtDisplay_) {
    log::warn("Skipped {} updates whose gradients were not finite", state.skipped - skippedAtDisplay_);
  }

  optimizer_->clearLossSum();
  progress_.recentUpdates = progress_.recentLabels = progress_.recentSentences = 0;
  sinceDisplay_ = {};
  labelsAtDisplay_ = progress_.labels;
  skippedAtDisplay_ = state.skipped;
}

bool Trainer::validate() {
  Parameters& parameters = model_.parameters();
  const PublishedWeights published = optimizer_->publish();
  parameters.show(published.weights);
  const std::vector<std::string> improved = validator_->validate(graph_, progress_);
  parameters.show(parameters.values());
  unsaved_ = true;
  if (!settings_.validation.keepBest) return false;
  for (const std::string& metric : improved) {
    checkpoint_.saveModel(fmt::format("{}.best-{}.npz", settings_.modelPath, metric), published.weights);
  }
  return !improved.empty();
}

void Trainer::save() {
  checkpoint_.save(*optimizer_, progress_);
  unsaved_ = false;
}

}  // namespace verso
