#include "training/checkpoint.h"

#include <set>

#include "common/error.h"
#include "common/log.h"

namespace verso {
namespace {

constexpr int kFormat = 1;
const std::string kFormatMember = "special:format";
const std::string kOwnModel = "special:model-fingerprint";
const std::string kPreviousModel = "special:previous-model-fingerprint";
const std::string kWeights = "weights:";
constexpr int64_t kMaxGrownVocabularyBytes = int64_t{8} << 30;
const std::string kBest = "best:";
const std::string kStalls = "stalls:";

/// Calls visit(name, field) for each number of a run's state, so that saving and restoring cannot drift apart.
template <class ProgressType, class StateType, class Visit>
void visitNumbers(ProgressType& progress, StateType& state, const Visit& visit) {
  visit("progress:updates", progress.updates);
  visit("progress:labels", progress.labels);
  visit("progress:batches-in-epoch", progress.batchesInEpoch);
  visit("progress:sentences-in-epoch", progress.sentencesInEpoch);
  visit("progress:recent-updates", progress.recentUpdates);
  visit("progress:recent-labels", progress.recentLabels);
  visit("progress:recent-sentences", progress.recentSentences);
  visit("progress:last-validated", progress.lastValidated);
  visit("progress:validation-due", progress.validationDue);
  DataPosition::visitNumbers(progress.data, visit);
  visit("update:loss-scale", state.lossScale);
  visit("update:first-correction", state.firstCorrection);
  visit("update:second-correction", state.secondCorrection);
  visit("update:norm-average", state.norm.average);
  visit("update:norm-variance", state.norm.variance);
  visit("update:log-norm-average", state.logNorm.average);
  visit("update:log-norm-variance", state.logNorm.variance);
  visit("update:recent-loss", state.lossSum);
  visit("update:good-in-a-row", state.goodInARow);
  visit("update:skipped", state.skipped);
}

void commitInOrder(const std::list<StagedFile>& files) {
  for (const StagedFile& file : files) file.sync();
  for (const StagedFile& file : files) file.commit();
}

/// Empty if there is no readable model, so that a damaged one never stands in the way of a save.
std::string fingerprintOf(const std::string& modelPath) {
  try {
    return std::to_string(NpzReader(modelPath).fingerprint());
  } catch (const Error&) {
    return "";
  }
}

}  // namespace

const StagedFile& Checkpoint::stageModel(std::list<StagedFile>& files, const std::string& path,
                                         const Parameters::Weights& weights) const {
  log::info("Saving model weights and runtime parameters to {}", path);
  NpzWriter model;
  parameters_.write(model, "", weights);
  model.addText(kArchitectureMember, texts_.architecture());
  if (growing_ != nullptr) {
    const std::string vocabulary = growing_->toYaml();
    model.addText(kGrownVocabularyMember, vocabulary);
    files.emplace_back(grownVocabularyPathOf(path)).write(vocabulary);
  }
  files.emplace_back(path + ".decoder.yml").write(texts_.decoderConfig(path));
  // The model is committed last, so that a resume which finds it knows that the rest is there too.
  model.write(files.emplace_back(path));
  return files.back();
}

void Checkpoint::saveModel(const std::string& path, const Parameters::Weights& weights) const {
  std::list<StagedFile> files;
  stageModel(files, path, weights);
  commitInOrder(files);
}

void Checkpoint::save(Optimizer& optimizer, const Progress& progress) const {
  std::list<StagedFile> files;
  const StagedFile& stateFile = files.emplace_back(statePathOf(modelPath_));
  files.emplace_back(modelPath_ + ".yml").write(texts_.config);
  files.emplace_back(modelPath_ + ".progress.yml").write(texts_.progress(progress));
  const StagedFile& modelFile = stageModel(files, modelPath_, optimizer.publish().weights);

  log::info("[training] Saving training checkpoint to {} and {}", modelPath_, stateFile.path());
  NpzWriter state;
  state.addNumber(kFormatMember, kFormat);
  state.addText(kArchitectureMember, texts_.architecture());
  state.addText(kOwnModel, fingerprintOf(modelFile.temporaryPath()));
  state.addText(kPreviousModel, fingerprintOf(modelPath_));
  parameters_.write(state, kWeights, parameters_.values());
  for (const NamedTensor& named : optimizer.stateTensors()) addTensor(backend_, state, named);
  for (const auto& [name, list] : optimizer.stateLists()) state.addNumbers(name, *list);
  if (growing_ != nullptr) state.addText(kGrowthStateMember, growing_->state());
  state.addText("progress:seed", std::to_string(progress.seed));
  state.addText("data:fingerprint", std::to_string(progress.dataFingerprint));
  const UpdateState updateState = optimizer.state();
  visitNumbers(progress, updateState,
               [&](const char* name, auto value) { state.addNumber(name, static_cast<double>(value)); });
  for (const auto& [name, metric] : progress.metrics) {
    state.addNumber(kBest + name, metric.best);
    state.addNumber(kStalls + name, static_cast<double>(metric.stalls));
  }
  state.write(stateFile);
  commitInOrder(files);
}

NpzReader Checkpoint::openState() const {
  NpzReader state(statePathOf(modelPath_));
  require(state.contains(kFormatMember),
          "{} was not written by Verso and cannot be resumed; start from its model with --pretrained-model and a new "
          "--model",
          state.path());
  require(state.number(kFormatMember) == kFormat, "{} has checkpoint format {}; upgrade Verso to resume it",
          state.path(), state.number(kFormatMember));
  if (const std::string found = fingerprintOf(modelPath_); fileExists(modelPath_)) {
    require(!found.empty() && (found == state.text(kOwnModel) || found == state.text(kPreviousModel)),
            "{0} is not the model that {1} belongs to; move {0} away to resume that run, or {1} to train on from {0}",
            modelPath_, state.path());
  }
  return state;
}

void Checkpoint::restoreWeights(const NpzReader& state) const {
  parameters_.load(state, kWeights);
}

bool Checkpoint::restoreOptimizerTensors(const NpzReader& state, Optimizer& optimizer) const {
  std::map<std::string, int> missing;
  std::set<std::string> unused;
  for (const std::string& member : state.names()) {
    if (member.starts_with("average") || member.starts_with("gates:")) unused.insert(member);
  }
  bool hasAdam = false;
  for (const NamedTensor& named : optimizer.stateTensors()) {
    if (state.contains(named.name)) {
      readTensor(backend_, state, named);
      unused.erase(named.name);
      hasAdam = hasAdam || named.name.starts_with("adam_");
    } else {
      ++missing[named.name.substr(0, named.name.find(':'))];
    }
  }
  for (const auto& [kind, count] : missing)
    log::warn("{} has no {} for {} tensors, which start afresh", state.path(), kind, count);
  for (const auto& [name, list] : optimizer.stateLists()) {
    if (state.contains(name)) *list = state.numbers(name, std::ssize(*list));
    unused.erase(name);
  }
  if (!unused.empty()) {
    log::warn(
        "the options now leave out {} of {}'s members, such as {}; those weights will differ from the saved model's",
        unused.size(), state.path(), *unused.begin());
  }
  return hasAdam;
}

Progress Checkpoint::restore(const NpzReader& state, Optimizer& optimizer) const {
  Progress progress;
  progress.seed = std::stoull(state.text("progress:seed"));
  progress.dataFingerprint = std::stoull(state.text("data:fingerprint"));
  UpdateState updateState;
  visitNumbers(progress, updateState, [&]<class Number>(const char* name, Number& value) {
    if (state.contains(name)) value = static_cast<Number>(state.number(name));
  });
  for (const std::string& member : state.names()) {
    if (!member.starts_with(kBest)) continue;
    const std::string name = member.substr(kBest.size());
    progress.metrics[name] = {state.number(member), static_cast<int64_t>(state.number(kStalls + name))};
  }

  if (!restoreOptimizerTensors(state, optimizer)) updateState.firstCorrection = updateState.secondCorrection = 0;
  if (state.contains(kGrowthStateMember)) {
    require<UsageError>(growing_ != nullptr,
                        "{} has a vocabulary that grew in training; set growing-vocabulary to resume it", state.path());
    growing_->restore(state.text(kGrowthStateMember, kMaxGrownVocabularyBytes), state.path());
  } else if (growing_ != nullptr) {
    growing_->startAt(progress.updates);
  }
  optimizer.restoreState(updateState);
  log::info("[training] Master parameters and optimizers restored from training checkpoint {} and {}", modelPath_,
            state.path());

  if (fingerprintOf(modelPath_) != state.text(kOwnModel)) {
    log::info("[training] {} is missing or older than the checkpoint; writing it again", modelPath_);
    save(optimizer, progress);
  }
  return progress;
}

}  // namespace verso
