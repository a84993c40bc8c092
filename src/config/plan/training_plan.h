#pragma once

#include "config/plan/compute.h"
#include "config/plan/model_size.h"
#include "config/plan/plan.h"

namespace verso {

/// Chooses the model, the length of the run, regularisation, batches, the rate, and how often to validate and save.
/// docs/development/plan-laws.md gives the measurements behind the constants.
void planTraining(Plan& plan, const TextSize& text, const Hardware& hardware, const Compute& compute,
                  bool isPretrained);

}  // namespace verso
