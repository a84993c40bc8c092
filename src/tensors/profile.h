#pragma once

#include <memory>

#include "tensors/backend.h"

namespace verso {

/// A back end that times each kernel of `inner`, and logs a table of them when it is destroyed. It waits for every
/// kernel to end, so a GPU is slower under it.
std::unique_ptr<Backend> profiled(Backend& inner);

}  // namespace verso
