#include "training/pacer.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace verso {
namespace {

/// Without a line in the options, the rate starts to fall after this share of the run.
constexpr double kShareBeforeDecay = 0.2;
// These are shares of the budget.
constexpr double kShareKeptFree = 0.01;
constexpr double kShareThatShowsSpeed = 0.15;
constexpr double kShareBeforeFirstReview = 0.03;
/// A new line leaves this much of the remaining time unused, and is drawn again only once that is gone, or is three
/// times as much. So a steady machine keeps one line, and a resumed run repeats the updates of one that never stopped.
constexpr double kSlack = 0.03;

}  // namespace

Pacer::Pacer(const RateSchedule& rate, double budget, const Overheads& overheads, Progress& progress, double now)
    : rate_(rate),
      budget_(budget),
      overheads_(overheads),
      lastTime_(now),
      lastLabels_(progress.labels),
      firstTime_(now) {
  if (progress.pace.seconds != budget || progress.pace.plannedEnd != rate.linearEnd.count) progress.pace = {};
  isResumed_ = progress.pace.end > 0;
}

void Pacer::noteValidation(double seconds) {
  validationSeconds_ = seconds;
  lastTime_ += seconds;
}

double Pacer::reach(const Progress& progress, double now) const {
  const bool countsLabels = rate_.end(progress).unit == Amount::Unit::Labels;
  const double validation = validationSeconds_.value_or(overheads_.validationLabels * seconds_ / labels_);
  const double left = (1 - kShareKeptFree) * budget_ - now - 1.2 * validation - overheads_.savingSeconds;

  double seconds = seconds_;
  if (const Amount& period = overheads_.validationPeriod; period.count > 0) {
    // Only the validations that come before the end take time.
    const double perSecond = (period.unit == Amount::Unit::Labels ? labels_ : updates_) / seconds_;
    const auto count = static_cast<double>(period.count);
    const double untilNext = (count - static_cast<double>(period.measure(progress) % period.count)) / perSecond;
    const double coming = std::ceil((left - untilNext) / (count / perSecond + validation));
    if (coming > 0) seconds *= left / std::max(left - coming * validation, untilNext);
  }
  return std::max(left, 0.0) * (countsLabels ? labels_ : updates_) / seconds;
}

Pace Pacer::review(const Progress& progress, double now) {
  const double fading = std::exp((lastTime_ - now) / (kShareThatShowsSpeed * budget_));
  seconds_ = fading * seconds_ + std::max(now - lastTime_, 1e-6);
  labels_ = fading * labels_ + static_cast<double>(progress.labels - lastLabels_);
  updates_ = fading * updates_ + 1;
  lastTime_ = now;
  lastLabels_ = progress.labels;
  // The first updates are slow, since they allocate memory and prepare kernels.
  if (now - firstTime_ < kShareBeforeFirstReview * (budget_ - firstTime_)) return progress.pace;

  const Amount end = rate_.end(progress);
  const auto here = static_cast<double>(end.measure(progress));
  const double ahead = end.count > 0 ? static_cast<double>(end.count) - here : std::numeric_limits<double>::infinity();
  const double possible = reach(progress, now);
  // A resumed run has a whole budget for what is left of its line, so that it would always seem to have time to spare.
  const bool hasTimeToSpare = !isResumed_ && ahead < (1 - 3 * kSlack) * possible;
  if (ahead <= 0 || (ahead <= possible && !hasTimeToSpare)) return progress.pace;

  const auto planned = static_cast<double>(rate_.linearEnd.count);
  const double last = std::min(std::floor(here + (1 - kSlack) * possible), planned > 0 ? planned : 0x1p60);
  if (last == static_cast<double>(end.count)) return progress.pace;
  const double share = planned > 0 ? static_cast<double>(rate_.linearStart.count) / planned : kShareBeforeDecay;
  const double factor = rate_.linearFactor(progress);
  const double first = factor < 1 ? last - (last - here) / factor : std::max(share * last, here);
  return {first, static_cast<int64_t>(last), budget_, rate_.linearEnd.count};
}

}  // namespace verso
