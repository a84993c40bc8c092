#pragma once

#include "common/error.h"
#include "training/objective.h"
#include "training/progress_log.h"
#include "training/recorder.h"
#include "training/start.h"
#include "training/training_status.h"
#include "training/validation.h"

namespace verso {

struct TrainingSettings {
  CheckpointSettings files;
  StartSettings start;

  ObjectiveSettings objective;
  int passes = 1;  ///< At least this many for each update, on each rank.
  OptimizerSettings optimizer;
  RateSchedule rate;
  Amount replacePeriod;  ///< Of the weights by their average.
  Amount realignPeriod;

  LogicalEpoch epoch;
  std::vector<Amount> limits;
  ValidationSettings validation;
  DisplaySettings display;
  RecordingSettings recording;
  Amount savePeriod;
  bool numberedModels = true;

  bool waitsForInput = false;  ///< From a pipe, which may take any time.
  int64_t fallbacks = 0;       ///< That have led to these settings.
  Amount forcedDivergence;     ///< To try fallbacks out.
};

/// Every process throws this at the same update, and the last checkpoint is from before it.
class Divergence : public Error {
 public:
  using Error::Error;
};

/// The loop of one process. All processes of a job run the same one in step, on the same batches.
class Trainer {
 public:
  /// Resumes from the files at the model's path, or starts from a pretrained or a random model.
  Trainer(Replicas& replicas, TrainingData& data, TrainingSettings settings, ModelTexts texts);

  /// Trains until a limit is reached or a signal is caught, and saves. Returns whether it was a signal.
  bool run();

  const Progress& progress() const { return progress_; }

  /// After a Divergence.
  void finishWriting() { checkpoint_.finishWriting(); }
  bool hasSaved() const { return hasSaved_; }

 private:
  using Writing = Checkpoint::Writing;

  std::optional<std::string> reasonToStop() const;
  void step();
  /// Has the growing vocabulary learn a batch's source words, and gives the batch their ids.
  void growVocabulary(Batch& batch);
  void update(const Batch& batch);
  void adjustAfterUpdate(int64_t labels);
  void reportAndSave(int64_t labels);
  void endEpoch();
  /// `when` is for the log.
  void decayRate(const std::string& when);
  /// Waits for the device, and throws if the run has diverged.
  UpdateState checkedState(int toleratedFailures);
  /// An update with a finite gradient can still ruin the weights, which only the next pass would show.
  bool givesFiniteScores();
  void validate();
  void save(Writing writing);

  Replicas& replicas_;
  Job& job_;
  TrainingData& data_;
  TrainingSettings settings_;
  Checkpoint checkpoint_;
  Progress progress_;
  std::optional<Validator> validator_;
  std::optional<ProgressLog> log_;
  std::optional<Recorder> recorder_;
  std::optional<TrainingStatus> status_;
  std::optional<Batch> probe_;  ///< A sentence of the last batch.
  int64_t updatesAtStart_ = 0;
  bool unsaved_ = false;
  bool hasSaved_ = false;
};

}  // namespace verso
