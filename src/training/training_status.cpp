#include "training/training_status.h"

#include <cmath>
#include <utility>

#include "common/error.h"
#include "common/text.h"

namespace verso {
namespace {

/// The speed is measured over this long, and at first over less.
constexpr double kSpeedSeconds = 2;
constexpr double kFirstSeconds = 0.5;

}  // namespace

TrainingStatus::TrainingStatus(const std::vector<Amount>& limits, const RateSchedule& rate, const LogicalEpoch& epoch,
                               const ValidationSettings& validation, int64_t corpusLines, const Progress& progress)
    : rate_(rate),
      epoch_(epoch),
      validation_(validation),
      sentencesPerEpoch_(corpusLines),
      start_(progress),
      labelsAtSpeed_(progress.labels) {
  for (Amount limit : limits) {
    if (limit.unit == Amount::Unit::Epochs) {
      const double count = static_cast<double>(limit.count) * static_cast<double>(epoch.length.count);
      limit = {std::llround(std::min(count, 1e18)), epoch.length.unit};
    }
    if (limit.count > 0 && (limit.unit != Amount::Unit::Epochs || corpusLines > 0)) limits_.push_back(limit);
  }
}

double TrainingStatus::position(Amount::Unit unit, const Progress& progress) const {
  const auto whole = static_cast<double>(Amount{0, unit}.measure(progress));
  if (unit != Amount::Unit::Epochs) return whole;
  return whole - 1 +
         std::min(1.0, static_cast<double>(progress.sentencesInEpoch) /
                           std::max<double>(static_cast<double>(sentencesPerEpoch_), 1));
}

std::optional<double> TrainingStatus::secondsUntil(const Amount& point, const Progress& progress) const {
  const double now = position(point.unit, progress);
  const double covered = now - position(point.unit, start_);
  if (covered <= 0 || !speed_) return std::nullopt;
  return sinceStart_.seconds() * (static_cast<double>(point.count) - now) / covered;
}

/// If no validation from now on brings a gain.
std::optional<double> TrainingStatus::secondsUntilEarliestStop(const Progress& progress) const {
  const Amount& period = validation_.period;
  if (validation_.metrics.empty() || validation_.patience == 0) return std::nullopt;
  const int64_t validations = validation_.patience - validation_.stalls(progress) + (progress.metrics.empty() ? 1 : 0);
  const int64_t last = period.measure(progress) / period.count + validations;
  const double count = static_cast<double>(last) * static_cast<double>(period.count);
  return secondsUntil({std::llround(std::min(count, 1e18)), period.unit}, progress);
}

void TrainingStatus::addTimeLeft(Status& status, const Progress& progress) const {
  std::optional<double> most;
  std::vector<Amount> limits = limits_;
  if (progress.pace.end > 0) limits.push_back(rate_.end(progress));
  for (const Amount& limit : limits) {
    const std::optional<double> seconds = secondsUntil(limit, progress);
    if (!seconds || (most && *most <= *seconds)) continue;
    most = seconds;
    status.fraction = position(limit.unit, progress) / static_cast<double>(limit.count);
  }
  const std::optional<double> least = secondsUntilEarliestStop(progress);
  if (least && most && *least < *most) {
    status.timeLeft = fmt::format("{} to {} left", durationText(*least), durationText(*most));
  } else if (most) {
    status.timeLeft = durationText(*most) + " left";
  } else if (least) {
    status.timeLeft = fmt::format("at least {} left", durationText(*least));
  }
}

void TrainingStatus::afterUpdate(const Progress& progress) {
  if (!line_.isOn()) return;
  secondsSinceSpeed_ += std::exchange(sinceUpdate_, {}).seconds();
  if (secondsSinceSpeed_ >= (speed_ ? kSpeedSeconds : kFirstSeconds)) {
    speed_ = static_cast<double>(progress.labels - labelsAtSpeed_) / std::exchange(secondsSinceSpeed_, 0);
    labelsAtSpeed_ = progress.labels;
  }
  Status status{"Training"};
  addTimeLeft(status, progress);
  if (speed_) status.details.push_back(withCommas(std::llround(*speed_)) + " tokens/s");
  if (loss_) status.details.push_back(fmt::format("loss {:.3f}", *loss_));
  status.details.push_back("update " + withCommas(progress.updates));
  status.details.push_back("epoch " + epoch_.text(progress));
  if (!validation_.metrics.empty()) {
    if (const auto best = progress.metrics.find(validation_.metrics.front().name); best != progress.metrics.end())
      status.details.push_back(fmt::format("best {} {:.4g}", best->first, best->second.best));
  }
  line_.show(status);
}

void TrainingStatus::noteLoss(const Progress& progress, double lossSum) {
  if (const int64_t since = progress.updates - progress.recentUpdates; since != recentSince_) {
    recentSince_ = since;
    recentLoss_ = recentCount_ = 0;
  }
  const double count = progress.recentCount();
  if (count > recentCount_) loss_ = (lossSum - recentLoss_) / (count - recentCount_);
  recentLoss_ = lossSum;
  recentCount_ = count;
}

}  // namespace verso
