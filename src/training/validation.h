#pragma once

#include <array>

#include "data/subwords.h"
#include "data/training_data.h"
#include "metrics/text_metrics.h"
#include "package/run_history.h"
#include "search/beam_search.h"
#include "training/checkpoint.h"
#include "training/schedule.h"

namespace verso {

/// In the path of a validation's translations, these become the epoch, the updates, the epoch's batches and the labels.
inline constexpr std::array kTranslationFileMarks{"{E}", "{U}", "{B}", "{T}"};

struct Metric {
  enum class Kind { Cost, Bleu, BleuOfTokens, Chrf, ScriptOnTranslations, ScriptOnModel };

  std::string name;
  Kind kind = Kind::Cost;
  CostType costType = CostType::MeanPerSentence;
  double leastGain = 0;  ///< A smaller improvement still counts as a stall.
};

struct ValidationSettings {
  enum class StopOn { First, Any, All };

  Amount period;
  std::vector<Metric> metrics;  ///< None if there is no validation.
  int batchSize = 32;

  SearchSettings search;
  std::string translationOutput;  ///< A path, which may hold kTranslationFileMarks.
  TranslationFormat format;       ///< Of that file, and of the one for a script.
  bool logTranslations = true;
  std::string script;
  std::vector<std::string> scriptArguments;

  bool keepBest = false;
  int patience = 10;  ///< Stalls that end training; 0 is never.
  StopOn stopOn = StopOn::First;

  /// The count that early stopping and the decay of the rate go by.
  int64_t stalls(const Progress& progress) const;
  /// Roughly the time that a label of the validation text takes, where one in training takes 1.
  double costOfALabel() const;
};

/// Measures the published weights. The batches are dealt out to all ranks, and every process gets every result.
class Validator {
 public:
  Validator(Replicas& replicas, Checkpoint& checkpoint, const TrainingData& data, ValidationSettings settings,
            const LogicalEpoch& epoch);

  /// Of the validation text. Scores can be compared only while it stays the same.
  uint64_t fingerprint() const { return fingerprint_; }

  /// Logs and records each metric. After a stop it returns nothing, and a failed script or file is a SharedFailure.
  /// Neither records anything.
  std::optional<Measurement> validate(Progress& progress);

 private:
  /// What the metrics of one validation share.
  struct Work {
    std::optional<Cost> cost;
    std::optional<std::vector<Tokens>> translations;
    std::vector<std::string> texts;    ///< Plain, as the metrics take them.
    std::vector<std::string> printed;  ///< In the form of the references, and with what the format adds.
  };

  // Each of these gives nothing after a stop.
  std::optional<double> measure(const Metric& metric, Work& work, const Progress& progress);
  /// Gives some bytes for each sentence of a batch.
  using Process = std::function<std::vector<std::string>(const Batch&)>;
  /// Each replica gets a process of its own, for all of its batches. The bytes are returned by line.
  std::optional<std::vector<std::string>> forEachSentence(const std::function<Process(Replica&)>& processFor);
  std::optional<Cost> measureCost();
  void translate(Work& work, const Progress& progress);
  /// `prepare` runs in the process that leads, and returns the arguments to add to the user's.
  std::optional<double> runScript(const std::function<Values()>& prepare) const;
  std::optional<double> scoreByScript(const std::vector<std::string>& printed, const Progress& progress) const;

  double bleuOfTokens(const std::vector<Tokens>& translations) const;
  std::string outputPath(const Progress& progress) const;
  std::vector<SampleTranslation> samplesOf(const std::vector<std::string>& texts) const;
  /// Returns whether it is the best so far.
  bool record(const Metric& metric, double value, Progress& progress) const;

  Replicas& replicas_;
  Checkpoint& checkpoint_;
  const TrainingData& data_;
  ValidationSettings settings_;
  LogicalEpoch epoch_;
  std::vector<std::string> references_;  ///< Plain.
  Subwords subwords_ = Subwords::None;   ///< Into which the references were split, as translations then are.
  BleuTokenizer bleuTokenizer_ = BleuTokenizer::Mteval13a;
  uint64_t fingerprint_ = 0;
};

}  // namespace verso
