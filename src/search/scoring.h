#pragma once

#include "models/model.h"
#include "search/alignment.h"

namespace verso {

struct ScoredSentence {
  std::vector<float> tokenScores;  ///< The log-probability of each target token, </s> included.
  SoftAlignment alignment;         ///< If the model reports one.
};

std::vector<ScoredSentence> scoreSentences(Graph& graph, const Model& model, const Batch& batch);

/// The ways in which Marian reports a total loss.
enum class CostType { Sum, MeanPerSentence, MeanPerWord, Perplexity };

struct Cost {
  double loss = 0;
  int64_t labels = 0;
  int64_t sentences = 0;

  void addSentence(const std::vector<float>& logProbabilities);
  Cost& operator+=(const Cost& other);
  double as(CostType type) const;
};

}  // namespace verso
