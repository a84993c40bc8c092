#pragma once

#include "cli/options/config.h"

namespace verso::cli {

/// The options on a command line laid over those in its config files. `words` follow the command's name.
Config parseCommandLine(Trait command, const std::vector<std::string>& words);

/// A config file with the options in the table's order under their topics: all of them, or those that were set.
std::string dumpOptions(const Config& config, bool all);

}  // namespace verso::cli
