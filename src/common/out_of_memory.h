#pragma once

#include <string>

namespace verso {

/// For a std::bad_alloc, which does not say how much was asked for. It gives what the process had reached.
std::string outOfMemoryMessage();

}  // namespace verso
