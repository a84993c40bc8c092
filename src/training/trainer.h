#pragma once

#include "common/error.h"
#include "training/objective.h"
#include "training/pacer.h"
#include "training/progress_log.h"
#include "training/recorder.h"
#include "training/start.h"
#include "training/training_status.h"
#include "training/validation.h"

namespace verso {

struct TrainingSettings {
  StartSettings start;

  ObjectiveSettings objective;
  int passes = 1;  ///< At least this many for each update, on each rank.
  OptimizerSettings optimizer;
  RateSchedule rate;
  Amount replacePeriod;  ///< How often the weights are replaced by their average.
  Amount realignPeriod;  ///< How often all ranks take the weights of the first.

  LogicalEpoch epoch;
  std::vector<Amount> limits;
  double timeBudget = 0;  ///< In seconds; 0 is none.
  Stopwatch clock;        ///< The budget counts from its start.
  ValidationSettings validation;
  DisplaySettings display;
  RecordingSettings recording;
  Amount savePeriod;
  bool numberedModels = true;
  bool numberedStates = false;  ///< Whether numbered models get a whole checkpoint.

  bool waitsForInput = false;  ///< Whether the text comes from a pipe, which may take any time.
  int64_t fallbacks = 0;       ///< The number of the fallback that these settings include, or 0.
  Amount forcedDivergence;     ///< Fakes a divergence at this point, to try fallbacks out.
};

/// Every process throws this at the same update, and the last checkpoint is from before it.
class Divergence : public Error {
 public:
  using Error::Error;
};

/// The loop of one process. All processes of a job run the same one in step, on the same batches.
class Trainer {
 public:
  /// Starts as the settings say. Only the process that leads has a `folder`.
  Trainer(Replicas& replicas, TrainingData& data, TrainingSettings settings, const OptimizerPlan& plan, ModelSpec spec,
          RunFolder* folder);

  enum class Ending { Finished, Stopped };

  /// Trains until a limit is reached, a stop is requested or something fails. Each of these saves the run, as long as
  /// its weights are sound.
  Ending run();

  const Progress& progress() const { return progress_; }

  /// After a Divergence.
  void finishWriting() { checkpoint_.finishWriting(); }
  bool hasSaved() const { return hasSaved_; }

 private:
  using Writing = Checkpoint::Writing;

  /// Forgets the best scores if the options ask for that, or if they were measured on other text.
  void reviewRecords();
  std::optional<std::string> reasonToStop() const;
  void train();
  /// Throws a Divergence unless the weights are sound.
  void requireSoundWeights();
  /// Does not throw, since the failure that has led here is the one to report.
  void saveAfterFailure();
  std::optional<Batch> nextBatch();
  void step();
  /// Has the growing vocabulary learn a batch's source words, and gives the batch their ids.
  void growVocabulary(Batch& batch);
  void update(const Batch& batch);
  void adjustAfterUpdate(int64_t labels);
  Pacer::Overheads overheads() const;
  void reviewPace();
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
  RunFolder* folder_;
  Checkpoint checkpoint_;
  Progress progress_;
  std::optional<Validator> validator_;
  std::optional<Pacer> pacer_;
  std::optional<ProgressLog> log_;
  std::optional<Recorder> recorder_;
  std::optional<TrainingStatus> status_;
  std::optional<Batch> probe_;  ///< A sentence of the last batch.
  int64_t updatesAtStart_ = 0;
  std::atomic<bool> isUpdatingWeights_ = false;  ///< A failure now leaves the weights half old and half new.
  bool unsaved_ = false;
  bool hasSaved_ = false;
};

}  // namespace verso
