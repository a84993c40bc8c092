#pragma once

#include "training/schedule.h"

namespace verso {

/// Ends a run within its time budget and on a rate of 0, by moving the line along which the rate falls. The line never
/// ends later than the options say, and the rate never jumps. Every time is in seconds since the run was started.
class Pacer {
 public:
  /// What a run spends besides its updates.
  struct Overheads {
    Amount validationPeriod;
    double validationLabels = 0;  ///< A guess at a validation's time, as labels that could be trained on in it.
    double savingSeconds = 0;
  };

  /// `progress` is that of the start of training, and loses a pace that was made for other options.
  Pacer(const RateSchedule& rate, double budget, const Overheads& overheads, Progress& progress, double now);

  void noteValidation(double seconds);
  /// The pace from here on, after an update.
  Pace review(const Progress& progress, double now);

 private:
  /// How much more the time allows, in the unit of the line.
  double reach(const Progress& progress, double now) const;

  RateSchedule rate_;
  double budget_;
  Overheads overheads_;
  bool isResumed_;
  std::optional<double> validationSeconds_;

  // Sums over recent updates, in which older ones count for less and less.
  double seconds_ = 0, labels_ = 0, updates_ = 0;
  double lastTime_;
  int64_t lastLabels_;
  double firstTime_;
};

}  // namespace verso
