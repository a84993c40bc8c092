#pragma once

#include "models/model.h"

namespace verso {

struct ObjectiveSettings {
  /// How the cross-entropy C of N labels and the alignment loss G of K links, with the weight w, make one loss.
  enum class Combination {
    Sum,     ///< C + w G
    Scaled,  ///< C + w G N / K
    Mean,    ///< C / N + w G / K
  };

  float labelSmoothing = 0;
  float alignmentWeight = 0.1F;
  Combination combination = Combination::Sum;
  /// Word weights below 1 mark errors. A sentence with any only pushes those down.
  bool unlikelihood = false;
  bool gradientCheckpointing = false;
  /// Approximations of the gradient, which back ends take up where they pay. The loss itself stays as it is.
  bool sampledSoftmax = false;
  bool int8Gradients = false;
  /// The weight of the Bhattacharyya distance between two predictions with different dropout; 0 makes only one.
  float consistency = 0;
};

/// The loss of one update. Its exact gradient does not depend on how the batch is divided among passes and devices.
class Objective {
 public:
  Objective(const ObjectiveSettings& settings, const Batch& whole);

  /// What the logged cost is divided by.
  double count() const { return count_; }

  /// Adds the forward and backward pass of a slice of the batch to an empty graph. Its loss is added to `loss`, and its
  /// gradients are multiplied by `lossScale`; both are float64 scalars on the device.
  void addPass(Graph& graph, const Model& model, const Batch& slice, uint64_t dropoutSeed, const Tensor& loss,
               const Tensor& lossScale) const;

 private:
  /// The arguments of `addPass`.
  struct Pass {
    Graph& graph;
    const Model& model;
    const Batch& slice;
    uint64_t dropoutSeed;
    const Tensor& loss;
    const Tensor& lossScale;
  };

  /// Empty if every token has the plain loss.
  std::vector<TokenWeight> tokenWeights(const Batch& slice) const;
  // Each of these adds the loss of the labels, given the decoder's states.
  void addCrossEntropy(const Pass& pass, const Expr& states, const std::vector<TokenWeight>& weights) const;
  void addWithConsistency(const Pass& pass, const Expr& first, const Expr& second) const;

  ObjectiveSettings settings_;
  double count_ = 0;
  float labelFactor_ = 1;
  float linkFactor_ = 0;
};

}  // namespace verso
