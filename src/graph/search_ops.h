#pragma once

#include "graph/graph.h"
#include "graph/parameters.h"

// The ops that search adds to a model's step. No gradient flows through them.
namespace verso::ops {

struct BestTokens {
  Expr tokens;
  Expr logProbabilities;
};

/// The `count` most probable tokens of each row for logits = x weightsᵀ + bias.
BestTokens bestTokens(Graph& graph, const Expr& x, const Parameter& weights, const Parameter& bias, int count,
                      const std::vector<int32_t>& banned);

}  // namespace verso::ops
