#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "package/progress.h"

namespace verso {

/// A length of training, written like 4000, 10Ku, 2.5Mt or 3e.
struct Amount {
  enum class Unit : char { Updates = 'u', Labels = 't', Epochs = 'e' };

  int64_t count = 0;  ///< 0 is off.
  Unit unit = Unit::Updates;

  static std::optional<Amount> parse(std::string_view text);
  /// Several, with commas or spaces between. Nothing if one is wrong, or if they could be one number, as 1 000 could.
  static std::optional<std::vector<Amount>> parseList(std::string_view text);
  std::string text() const { return std::to_string(count) + static_cast<char>(unit); }

  /// How far a run has come in this unit. Epochs count from 1.
  int64_t measure(const Progress& progress) const;

  /// As a period: whether it has come round in the update that has just added `labels` labels.
  bool isDue(const Progress& progress, int64_t labels) const;
};

/// The epoch that the log shows and that limits count, for data that has no useful epochs of its own.
struct LogicalEpoch {
  Amount length{1, Amount::Unit::Epochs};
  int decimals = 0;

  double at(const Progress& progress) const;
  std::string text(const Progress& progress) const;
  bool reaches(const Amount& limit, const Progress& progress) const;
};

/// Marian's lr-decay: the events at which the rate is multiplied by a factor.
struct StepDecay {
  double factor = 0;  ///< 0 is off, here and below.

  // At the start of each epoch, once any of these is reached.
  int64_t fromEpoch = 0;
  int64_t fromUpdates = 0;
  int64_t fromStalls = 0;

  int64_t firstUpdate = 0;
  int64_t updatePeriod = 0;
  int64_t stallPeriod = 0;

  bool resetsOptimizer = false;
  bool repeatsWarmUp = false;

  bool isDueAtEpoch(const Progress& progress) const;
  bool isDueAtUpdate(const Progress& progress) const;
  bool isDueAtStall(int64_t stalls) const { return stallPeriod > 0 && stalls % stallPeriod == 0; }
};

/// rate = (start + (peak - start) * min(1, p / warmUp)) * sqrt(scale / (p - decayStart + scale)), after decayStart,
/// times the steps of decay so far.
struct RateSchedule {
  float peak = 1e-4F;
  float start = 0;
  Amount warmUp;
  Amount decayScale;
  Amount decayStart;
  StepDecay steps;
  bool cyclesWarmUp = false;
  bool warmsUpAtStart = false;  ///< Of each process, also when it resumes.
  Amount linearStart;           ///< From here the rate also falls in a straight line.
  Amount linearEnd;             ///< The line reaches 0 here, and the run ends.

  /// Where the line ends for this run, which a time budget may have moved.
  Amount end(const Progress& progress) const;
  /// The line's factor on the rate, from 1 down to 0.
  double linearFactor(const Progress& progress) const;

  void restartWarmUp(Progress& progress) const { progress.nextWarmUpStart = warmUp.measure(progress); }
  /// After each update, and at the start of each epoch.
  void cycleWarmUp(Progress& progress) const;

  /// For the next update.
  float rate(const Progress& progress) const;
};

}  // namespace verso
