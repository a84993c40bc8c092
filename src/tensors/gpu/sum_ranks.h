#pragma once

#include "tensors/gpu/launchers.h"

namespace verso::gpu {

/// Adds the ranks' parts in the order of the ranks, in float32 or float64.
struct SumRanks {
  Tensor total;   ///< One row, which holds the owner's part beforehand.
  Tensor staged;  ///< A row for each rank. The owner's is unused.
  int owner = 0;
};

void run(const Queue& queue, const SumRanks& task);

}  // namespace verso::gpu
