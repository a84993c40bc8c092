#pragma once

#include "cli/config.h"
#include "tensors/backend.h"

namespace verso::cli {

struct Device {
  std::unique_ptr<Backend> backend;
  Type workingType = Type::Float32;
};

/// The hardware and precision that the options ask for, or else the best that is there.
std::vector<Device> openDevices(const Config& config);

}  // namespace verso::cli
