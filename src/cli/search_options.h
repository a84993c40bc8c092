#pragma once

#include "cli/config.h"
#include "search/beam_search.h"

namespace verso::cli {

SearchSettings searchSettings(const Config& config);
CostType costTypeNamed(const std::string& name);

}  // namespace verso::cli
