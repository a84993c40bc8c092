#pragma once

#include "config/plan/compute.h"
#include "runtime/devices.h"

namespace verso {

/// Times matrix products on a device for a tenth of a second, and takes all `ranks` to be like it.
Hardware probeHardware(const Device& device, int ranks);

}  // namespace verso
