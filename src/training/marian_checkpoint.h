#pragma once

#include "models/model.h"
#include "training/checkpoint_format.h"

namespace verso {

/// Turns the optimizer file of a run that Marian has stopped into a state of ours, and keeps a copy of the original.
/// `state` has what Marian keeps in its progress file. The model need not be allocated.
void convertMarianCheckpoint(const std::string& modelPath, Model& model, RunState state,
                             const std::string& architecture);

}  // namespace verso
