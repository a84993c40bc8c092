#pragma once

#include "cli/options/config.h"
#include "training/trainer.h"

// Options turned into the structs of the layers below.
namespace verso::cli {

TrainingSettings trainingSettings(const Config& config, Type workingType);

}  // namespace verso::cli
