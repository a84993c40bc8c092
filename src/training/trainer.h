#pragma once

#include <atomic>

#include "common/stopwatch.h"
#include "data/training_data.h"
#include "training/checkpoint.h"
#include "training/initial_weights.h"
#include "training/objective.h"
#include "training/validation.h"

namespace verso {

struct TrainingSettings {
  std::string modelPath;
  InitialWeights initialWeights;
  uint64_t seed = 0;  ///< 0 takes the checkpoint's, or else the time.

  ObjectiveSettings objective;
  int passes = 1;  ///< At least this many for each update.
  OptimizerSettings optimizer;
  RateSchedule rate;
  std::vector<Amount> limits;
  ValidationSettings validation;

  Amount displayPeriod;
  int displayFirst = 0;
  CostType costType = CostType::Sum;
  bool displayLabelCounts = true;
  bool displayRate = false;

  Amount savePeriod;
  bool numberedModels = true;

  // What a run takes over from the files at modelPath.
  bool reload = true;
  bool restoreDataPosition = true;
  bool resetStalls = false;
  bool resetBestScores = false;
};

class Trainer {
 public:
  /// Resumes from the files at the model's path, or starts from a pretrained or a random model.
  Trainer(Graph& graph, Model& model, TrainingData data, TrainingSettings settings, ModelTexts texts);

  /// Trains until a limit is reached or `interrupted` turns true, and saves.
  void run(const std::atomic<bool>& interrupted);

 private:
  void loadOrInitialise();
  void startData();
  std::optional<std::string> reasonToStop() const;

  /// Has the growing vocabulary learn a batch's source words, and gives the batch their ids.
  void growVocabulary(Batch& batch);
  void update(const Batch& batch);
  void afterUpdate(int64_t labels, bool interrupted);
  void endEpoch();
  /// Waits for the device, and ends the run with an error if it has diverged.
  UpdateState checkedState(int toleratedFailures) const;
  void display(int64_t lastLabels);
  /// Returns whether it saved a best model.
  bool validate();
  void save();

  Graph& graph_;
  Model& model_;
  TrainingData data_;
  TrainingSettings settings_;
  Checkpoint checkpoint_;
  Progress progress_;
  std::optional<Optimizer> optimizer_;

  std::optional<Validator> validator_;

  bool unsaved_ = false;
  Stopwatch sinceDisplay_;
  int64_t labelsAtDisplay_ = 0;
  double skippedAtDisplay_ = 0;
};

}  // namespace verso
