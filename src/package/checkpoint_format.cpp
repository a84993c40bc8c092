#include "package/checkpoint_format.h"

#include <charconv>
#include <cmath>

#include "common/error.h"
#include "common/text.h"

namespace verso {
namespace {

constexpr int kFormat = 1;
const std::string kFormatMember = "special:format";
const std::string kOwnModel = "special:model-fingerprint";
const std::string kPreviousModel = "special:previous-model-fingerprint";
const std::string kSeed = "progress:seed";
const std::string kDataFingerprint = "data:fingerprint";
const std::string kValidationFingerprint = "data:validation-fingerprint";
const std::string kBestModels = "special:best-fingerprints:";
const std::string kBestScores = "best:";

/// Calls visit(name, field) for each number of a run's state, so that saving and restoring cannot drift apart.
template <class State, class Visit>
void visitNumbers(State& state, const Visit& visit) {
  auto& [progress, update] = state;
  visit("progress:updates", progress.updates);
  visit("progress:labels", progress.labels);
  visit("progress:batches-in-epoch", progress.batchesInEpoch);
  visit("progress:sentences-in-epoch", progress.sentencesInEpoch);
  visit("progress:recent-updates", progress.recentUpdates);
  visit("progress:recent-labels", progress.recentLabels);
  visit("progress:recent-sentences", progress.recentSentences);
  visit("progress:recent-other-counts", progress.recentOtherCounts);
  visit("progress:rate-factor", progress.rateFactor);
  visit("progress:warm-up-start", progress.warmUpStart);
  visit("progress:next-warm-up-start", progress.nextWarmUpStart);
  visit("progress:last-validated", progress.lastValidated);
  visit("progress:validation-due", progress.validationDue);
  visit("progress:most-stalls", progress.mostStalls);
  visit("progress:numbered-at", progress.numberedAt);
  visit("progress:fallbacks", progress.fallbacks);
  DataPosition::visitNumbers(progress.data, visit);
  visit("update:loss-scale", update.lossScale);
  visit("update:first-correction", update.firstCorrection);
  visit("update:second-correction", update.secondCorrection);
  visit("update:norm-average", update.norm.average);
  visit("update:norm-variance", update.norm.variance);
  visit("update:log-norm-average", update.logNorm.average);
  visit("update:log-norm-variance", update.logNorm.variance);
  visit("update:recent-loss", update.lossSum);
  visit("update:good-in-a-row", update.goodInARow);
  visit("update:skipped", update.skipped);
  visit("update:mean-labels", update.meanLabels);
  visit("update:slow-loss-average", update.slowLoss.average);
  visit("update:slow-loss-variance", update.slowLoss.variance);
  visit("update:fast-loss-average", update.fastLoss.average);
  for (auto& [name, metric] : progress.metrics) {
    visit(kBestScores + name, metric.best);
    visit("stalls:" + name, metric.stalls);
    visit("kept-at:" + name, metric.keptAt);
  }
}

/// The same for the numbers that the first release lacks. A checkpoint holds only those that are not 0.
template <class State, class Visit>
void visitLaterNumbers(State& state, const Visit& visit) {
  auto& progress = state.progress;
  visit("pace:start", progress.pace.start);
  visit("pace:end", progress.pace.end);
  visit("pace:seconds", progress.pace.seconds);
  visit("pace:planned-end", progress.pace.plannedEnd);
  DataPosition::visitLaterNumbers(progress.data, visit);
}

void requireSound(bool holds, const TensorFile& file, const std::string& member) {
  require(holds, "{} is damaged: {} has an impossible value; restore it from a copy, or move it away", file.path(),
          member);
}

uint64_t wideNumber(const TensorFile& file, const std::string& member) {
  const std::string text = file.text(member);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  requireSound(error == std::errc{} && end == text.data() + text.size(), file, member);
  return number;
}

}  // namespace

void RunState::addTo(TensorFileWriter& file) const {
  file.addNumber(kFormatMember, kFormat);
  file.addText(kSeed, std::to_string(progress.seed));
  file.addText(kDataFingerprint, std::to_string(progress.dataFingerprint));
  file.addText(kValidationFingerprint, std::to_string(progress.validationFingerprint));
  visitNumbers(*this, [&](const std::string& name, auto value) { file.addNumber(name, static_cast<double>(value)); });
  visitLaterNumbers(*this, [&](const std::string& name, auto value) {
    if (value != 0) file.addNumber(name, static_cast<double>(value));
  });
}

RunState RunState::of(const TensorFile& file) {
  require(file.number(kFormatMember) == kFormat, "{} has checkpoint format {}; upgrade Verso to resume it", file.path(),
          file.number(kFormatMember));
  RunState state;
  state.progress.seed = wideNumber(file, kSeed);
  state.progress.dataFingerprint = wideNumber(file, kDataFingerprint);
  // The first release did not record this.
  if (file.contains(kValidationFingerprint))
    state.progress.validationFingerprint = wideNumber(file, kValidationFingerprint);
  for (const std::string& member : file.names()) {
    if (member.starts_with(kBestScores)) state.progress.metrics[member.substr(kBestScores.size())] = {};
  }
  const auto restore = [&]<class Number>(const std::string& name, Number& value) {
    require(file.contains(name), "{} is damaged: it lacks {}; restore it from a copy, or move it away", file.path(),
            name);
    const double number = file.number(name);
    if constexpr (std::is_integral_v<Number>) {
      const double most = std::min(0x1p60, static_cast<double>(std::numeric_limits<Number>::max()));
      requireSound(number >= std::min(0.0, static_cast<double>(value)) && number <= most, file, name);
    }
    value = static_cast<Number>(number);
  };
  visitNumbers(state, restore);
  visitLaterNumbers(state, [&](const std::string& name, auto& value) {
    if (file.contains(name)) restore(name, value);
  });
  return state;
}

bool isOwnState(const TensorFile& state) {
  return state.contains(kFormatMember);
}

std::string weightsFingerprint(const std::string& path) {
  try {
    return fileExists(path) ? std::to_string(TensorFile(path).fingerprint()) : "";
  } catch (const Error&) {
    return "";
  }
}

bool holdsTensors(const std::string& path) {
  try {
    return !TensorFile(path).names().empty();
  } catch (const Error&) {
    return false;
  }
}

void SavedModels::addTo(TensorFileWriter& state) const {
  state.addText(kOwnModel, model);
  state.addText(kPreviousModel, previousModel);
  for (const auto& [metric, fingerprints] : best) state.addText(kBestModels + metric, join(fingerprints, " "));
}

SavedModels SavedModels::of(const TensorFile& state) {
  SavedModels saved{state.text(kOwnModel), state.text(kPreviousModel)};
  for (const std::string& member : state.names()) {
    if (!member.starts_with(kBestModels)) continue;
    const std::string text = state.text(member);
    const std::vector<std::string_view> fingerprints = splitAt(text, " ");
    saved.best[member.substr(kBestModels.size())] = {fingerprints.begin(), fingerprints.end()};
  }
  return saved;
}

}  // namespace verso
