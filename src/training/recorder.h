#pragma once

#include <functional>

#include "common/stopwatch.h"
#include "training/measurement.h"
#include "training/progress.h"

namespace verso {

struct RecordingSettings {
  bool history = true;
  bool tensorBoard = false;
};

/// Writes a run's history beside its model. A failure is only a warning, since the training matters more.
class Recorder {
 public:
  /// Drops what an earlier start recorded after its last checkpoint, which is about to be done again.
  Recorder(const RecordingSettings& settings, const std::string& modelPath, const Progress& progress);

  /// Fills in when it was taken.
  void add(Measurement measurement, const Progress& progress);

 private:
  std::vector<Measurement> rewindHistory(const Progress& progress);
  void startEvents(const std::string& folder, const std::vector<Measurement>& earlier);
  void unlessFailed(const std::function<void()>& write);

  std::string historyPath_, eventPath_;  ///< Empty is off.
  double secondsBefore_ = 0;
  Stopwatch stopwatch_;
  bool hasFailed_ = false;
};

}  // namespace verso
