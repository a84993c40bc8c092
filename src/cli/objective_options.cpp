#include "cli/objective_options.h"

namespace verso::cli {

ObjectiveSettings objectiveSettings(const Config& config) {
  return {config.number("label-smoothing")};
}

InitialWeights initialWeights(const Config& config) {
  return {config.text("pretrained-model")};
}

}  // namespace verso::cli
