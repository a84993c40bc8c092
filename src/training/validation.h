#pragma once

#include "search/beam_search.h"
#include "search/scoring.h"
#include "training/schedule.h"

namespace verso {

struct Metric {
  enum class Kind { Cost, Bleu, Chrf };

  std::string name;
  Kind kind = Kind::Cost;
  CostType costType = CostType::MeanPerSentence;
  double leastGain = 0;  ///< A smaller improvement still counts as a stall.
};

struct ValidationSettings {
  enum class StopOn { First, Any, All };

  Amount period;
  std::vector<Metric> metrics;
  int batchSize = 32;

  SearchSettings search;
  std::string translationOutput;  ///< A file name, which may hold {E}, {U}, {B} and {T}.
  bool logTranslations = true;
  bool keepBest = false;
  int patience = 10;  ///< Stalls that end training; 0 is never.
  StopOn stopOn = StopOn::First;

  /// Whether early stopping ends the run.
  bool hasStalled(const Progress& progress) const;
};

class Validator {
 public:
  Validator(const Corpus& corpus, const Model& model, Tokenizer tokenizer, ValidationSettings settings);

  /// Measures the model as it is, logs and records each metric, and returns the names of those with a new best.
  std::vector<std::string> validate(Graph& graph, Progress& progress) const;

 private:
  /// Made anew each time, since the source's vocabulary may have grown.
  std::vector<Batch> batches() const;
  Cost measureCost(Graph& graph) const;
  std::vector<std::string> translate(Graph& graph, const Progress& progress) const;

  const Corpus& corpus_;
  const Model& model_;
  Tokenizer tokenizer_;
  ValidationSettings settings_;
  std::vector<std::string> references_;
};

}  // namespace verso
