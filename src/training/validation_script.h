#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/error.h"

namespace verso {

class ScriptFailure : public Error {
 public:
  using Error::Error;
};

/// Runs a user's script, a program's path or else a shell command, and returns the number that its output starts with.
/// The arguments reach it as they are, never as shell text. A signal ends it, with no result.
std::optional<double> runValidationScript(const std::string& script, const std::vector<std::string>& arguments);

}  // namespace verso
