#pragma once

#include "cli/options/config.h"
#include "training/trainer.h"

namespace verso::cli {

/// Rehearses a run, and prints what it would do. Every process of a job calls it.
void dryRun(const Config& config, Replicas& replicas, TrainingData& data, const TrainingSettings& settings);

}  // namespace verso::cli
