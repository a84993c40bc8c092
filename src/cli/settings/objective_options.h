#pragma once

#include "cli/options/config.h"
#include "training/initial_weights.h"
#include "training/objective.h"

namespace verso::cli {

ObjectiveSettings objectiveSettings(const Config& config);
InitialWeights initialWeights(const Config& config);

}  // namespace verso::cli
