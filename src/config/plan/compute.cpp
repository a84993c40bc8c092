#include "config/plan/compute.h"

#include <algorithm>
#include <cmath>

namespace verso {
namespace {

/// Of the speed of products alone, a step with attention, norms and Muon reaches about this share.
constexpr double kStepEfficiency = 0.6;
constexpr double kShareForTraining = 0.92;

constexpr double kSecondsPerPair = 0.02;
constexpr double kLeastSeconds = 300;
constexpr double kMostSeconds = 24 * 3600;

}  // namespace

Compute::Compute(const Config& config, const Hardware& hardware, int64_t pairs, double spentSeconds)
    : hasBudget(config.seconds("time-budget") > 0), flopsPerSecond(kStepEfficiency * hardware.productFlops) {
  const double budget = config.seconds("time-budget");
  const double sensible = std::clamp(kSecondsPerPair * static_cast<double>(pairs), kLeastSeconds, kMostSeconds);
  // Without a budget the speed is rounded, so that the noise of measuring it seldom changes the plan.
  flops = hasBudget ? flopsPerSecond * kShareForTraining * std::max(budget - spentSeconds, 0.1 * budget)
                    : std::exp2(std::round(std::log2(flopsPerSecond))) * sensible;
}

}  // namespace verso
