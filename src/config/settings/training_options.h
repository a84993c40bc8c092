#pragma once

#include "config/config.h"
#include "training/trainer.h"

// Options turned into the structs of the layers below.
namespace verso {

/// Every length of training at which the options end a run. One of 0 is off.
std::vector<Amount> limitsOf(const Config& config);

/// `fallbacks` is the number of the fallback that the options include, or 0.
TrainingSettings trainingSettings(const Config& config, Type workingType, bool onGpu, int64_t fallbacks);

/// The settings of the search and the batches that a run's models are to be used with.
std::vector<YamlEntry> decoderSettings(const Config& training);

}  // namespace verso
