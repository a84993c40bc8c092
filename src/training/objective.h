#pragma once

#include "models/model.h"

namespace verso {

struct ObjectiveSettings {
  float labelSmoothing = 0;
};

/// The loss of one update. Its gradient does not depend on how the batch is divided among passes and devices.
class Objective {
 public:
  Objective(const ObjectiveSettings& settings, const Batch& whole)
      : settings_(settings), labels_(std::ssize(whole.target().tokens)) {}

  /// What the logged cost is divided by.
  double count() const { return static_cast<double>(labels_); }

  /// Adds the forward and backward pass of a slice of the batch to an empty graph. Its loss is added to `loss`, and its
  /// gradients are multiplied by `lossScale`; both are float64 scalars on the device.
  void addPass(Graph& graph, const Model& model, const Batch& slice, uint64_t dropoutKey, const Tensor& loss,
               const Tensor& lossScale) const;

 private:
  ObjectiveSettings settings_;
  int64_t labels_;
};

}  // namespace verso
