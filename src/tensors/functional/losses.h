#pragma once

#include <cmath>
#include <cstdint>

#include "tensors/functional/rule.h"

// What one target token adds to the loss.
namespace verso {

/// A token's loss is likelihood * its cross-entropy - unlikelihood * ln(1 - p), where p is its label's probability.
struct TokenWeight {
  float likelihood = 1;
  float unlikelihood = 0;

  VERSO_RULE float loss(float crossEntropy, float p) const {
    return likelihood * crossEntropy - (unlikelihood != 0 ? unlikelihood * std::log(complement(p)) : 0.0F);
  }

  /// The gradient of the logits is slope * (softmax - onehot) + likelihood * smoothing * (onehot - 1 / vocabulary).
  VERSO_RULE float slope(float p) const { return likelihood - unlikelihood * p / complement(p); }

 private:
  /// Below this floor, float32 leaves too few digits of the difference.
  VERSO_RULE static float complement(float p) { return 1.0F - p > 1e-5F ? 1.0F - p : 1e-5F; }
};

namespace rules {

/// -scale * the mean of ln(attention) over a token's links. Adds its gradient, times `gradientScale`, to `gradient`.
VERSO_RULE float linkLoss(const float* attention, float* gradient, const int32_t* linkedKeys, int links, float scale,
                          float gradientScale) {
  constexpr float kEpsilon = 1e-6F;
  float loss = 0;
  for (int link = 0; link < links; ++link) {
    const int32_t key = linkedKeys[link];
    const float share = scale / static_cast<float>(links);
    loss -= share * std::log(attention[key] + kEpsilon);
    gradient[key] -= gradientScale * share / (attention[key] + kEpsilon);
  }
  return loss;
}

}  // namespace rules
}  // namespace verso
