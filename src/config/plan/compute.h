#pragma once

#include <cstdint>

#include "config/config.h"

namespace verso {

/// What a plan knows of the hardware.
struct Hardware {
  double productFlops = 0;  ///< A second, in matrix products on all devices together.
  int64_t memoryBytes = 0;  ///< Of one device.
  int devices = 1;
};

/// The arithmetic that a run can spend on training.
struct Compute {
  /// `spentSeconds` of the time budget are gone. Without a budget, a larger corpus gets more time.
  Compute(const Config& config, const Hardware& hardware, int64_t pairs, double spentSeconds);

  bool hasBudget;
  double flopsPerSecond;  ///< In a whole training step.
  double flops;
};

}  // namespace verso
