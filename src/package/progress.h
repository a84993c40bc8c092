#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "data/position.h"

namespace verso {

struct MetricRecord {
  double best = 0;
  int64_t stalls = 0;   ///< Validations since the best.
  int64_t keptAt = -1;  ///< The update whose model is kept as the best.
};

/// The line along which the rate falls to 0, once a time budget has moved it. Its unit is that of the options' own
/// line.
struct Pace {
  double start = 0;
  int64_t end = 0;  ///< 0 if the line has not been moved.
  // The options that it was made for. With others, it no longer counts.
  double seconds = 0;
  int64_t plannedEnd = 0;
};

/// All that the host knows of how far a run has come. Checkpoints hold every field.
struct Progress {
  uint64_t seed = 0;
  int64_t updates = 0;
  int64_t labels = 0;
  int64_t batchesInEpoch = 0;
  int64_t sentencesInEpoch = 0;
  DataPosition data;
  uint64_t dataFingerprint = 0;  ///< 0 is unknown, as in a run that Marian has stopped.

  // Since the last progress line.
  int64_t recentUpdates = 0;
  int64_t recentLabels = 0;
  int64_t recentSentences = 0;
  double recentOtherCounts = 0;  ///< What the cost is divided by besides the labels, such as alignment links.
  double recentCount() const { return static_cast<double>(recentLabels) + recentOtherCounts; }
  void forgetRecent() {
    recentUpdates = recentLabels = recentSentences = 0;
    recentOtherCounts = 0;
  }

  double rateFactor = 1;        ///< The product of all decays.
  int64_t warmUpStart = 0;      ///< In the warm-up's unit.
  int64_t nextWarmUpStart = 0;  ///< As in Marian, a new warm-up begins one update late.
  Pace pace;

  int64_t lastValidated = 0;   ///< An update.
  bool validationDue = false;  ///< It waits out a signal or a non-finite gradient, or is of the starting weights.
  std::map<std::string, MetricRecord> metrics;
  int64_t mostStalls = 0;
  uint64_t validationFingerprint = 0;  ///< Of the text that the metrics were measured on; 0 is unknown.

  int64_t numberedAt = -1;  ///< The update of the last numbered model.
  int64_t fallbacks = 0;    ///< How often the run has diverged and gone on with other options.

  /// Whether this very update gets a numbered model.
  bool isNumbered() const { return numberedAt == updates; }
  /// The metrics whose best model is that of this very update.
  std::vector<std::string> newBestMetrics() const {
    std::vector<std::string> names;
    for (const auto& [name, record] : metrics) {
      if (record.keptAt == updates) names.push_back(name);
    }
    return names;
  }
};

}  // namespace verso
