#pragma once

#include "cli/options/config.h"

namespace verso::cli {

/// Refuses an option that names one of the inputs as its output.
void requireOtherFile(const Config& config, std::string_view option, const std::vector<Values>& inputs);

/// The path of an option that names a model file.
const std::string& modelPath(const Config& config, std::string_view option);

}  // namespace verso::cli
