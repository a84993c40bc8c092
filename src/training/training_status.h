#pragma once

#include "common/status_line.h"
#include "training/validation.h"

namespace verso {

/// The status line of a run. It knows only what the host knows anyway.
class TrainingStatus {
 public:
  /// `corpusLines` is 0 for a stream.
  TrainingStatus(const std::vector<Amount>& limits, const RateSchedule& rate, const LogicalEpoch& epoch,
                 const ValidationSettings& validation, int64_t corpusLines, const Progress& progress);

  void afterUpdate(const Progress& progress);
  /// For whenever the host has fetched the sum of the loss since the last progress line.
  void noteLoss(const Progress& progress, double lossSum);
  void noteEpochEnd(const Progress& progress) { sentencesPerEpoch_ = progress.sentencesInEpoch; }
  /// Keeps the time of a validation or a save out of the speed.
  void resume() { sinceUpdate_ = {}; }

 private:
  /// How far the run has come; in epochs, from 0 and with a fraction.
  double position(Amount::Unit unit, const Progress& progress) const;
  /// At the pace so far. Nothing until there is one.
  std::optional<double> secondsUntil(const Amount& point, const Progress& progress) const;
  std::optional<double> secondsUntilEarliestStop(const Progress& progress) const;
  void addTimeLeft(Status& status, const Progress& progress) const;

  std::vector<Amount> limits_;  ///< Epochs are the data's.
  const RateSchedule& rate_;
  LogicalEpoch epoch_;
  const ValidationSettings& validation_;
  int64_t sentencesPerEpoch_;
  Progress start_;
  Stopwatch sinceStart_;

  Stopwatch sinceUpdate_;
  double secondsSinceSpeed_ = 0;
  int64_t labelsAtSpeed_;
  std::optional<double> speed_, loss_;
  int64_t recentSince_ = -1;  ///< The update from which the sums below count.
  double recentLoss_ = 0;
  double recentCount_ = 0;

  StatusLine line_{"Training"};
};

}  // namespace verso
