#pragma once

#include "tensors/tensor.h"

namespace verso::kernel {

/// The most probable tokens of each row with their log-probabilities, best first, lower ids first among equals.
/// Banned tokens count in the softmax but are never chosen. Places that no token can fill hold -1 and -infinity.
struct BestTokens {
  Tensor tokens;            ///< [rows, count], int32.
  Tensor logProbabilities;  ///< [rows, count], float32.
  Tensor logits;            ///< float32; may be overwritten.
  Tensor banned;            ///< Optional ids.
};

}  // namespace verso::kernel
