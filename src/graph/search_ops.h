#pragma once

#include "graph/graph.h"
#include "graph/parameters.h"

// The ops that search adds to a model's step. No gradient flows through them.
namespace verso::ops {

/// One model's say in the next token: weight * logSoftmax(states weightsᵀ + bias).
struct Vote {
  Expr states;
  Parameter weights;
  Parameter bias;
  float weight = 1;
};

/// How tokens are chosen for each row. They are columns of the logits: ids, or with `lists` places in the row's list.
struct TokenChoice {
  int count = 1;
  bool normalises = true;       ///< Without it, votes are logits.
  std::vector<int32_t> banned;  ///< Rising. They count in the softmax, but are not chosen.
  std::vector<int32_t> forced;  ///< Optional: for each row -1, or its only choice.

  OutputSampling sampling;
  std::vector<uint32_t> samplingKeys;  ///< For each row.

  Tensor lists;  ///< Optional, int32: rows of ids, or -1 for no token. Only these tokens get logits.
  std::vector<int32_t> listOfRow;

  /// Rows go through the output layer in chunks of about this many logits, which bounds the memory of a step.
  int64_t logitsAtOnce = 1 << 24;
};

/// Kept for the host to read, best first. Places that no token can fill hold -1 and -infinity.
struct BestTokens {
  Expr tokens;  ///< [rows, count]
  Expr scores;  ///< [rows, count]: the sum of the votes, or with sampling the log-softmax of that with its noise.
  /// [rows, count * votes]: each vote without its weight. Absent where that is the score.
  Expr votes;
};

BestTokens bestTokens(Graph& graph, const std::vector<Vote>& votes, const TokenChoice& choice);

}  // namespace verso::ops
