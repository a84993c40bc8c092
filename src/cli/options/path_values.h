#pragma once

#include "cli/options/config.h"

// What relative-paths and interpolate-env-vars do to the values that are paths.
namespace verso::cli {

/// With each ${NAME} replaced, also those in the variables' own values. `where` names the text in messages.
std::string withVariables(std::string text, const std::string& where);

/// Does that to every path that was set.
void replaceVariables(Config& config);

/// Makes every path that was set absolute, starting from the folder of a config file.
void startPathsFrom(Config& config, const std::string& configPath);

/// Quoted if a shell would not take it as one word.
std::string shellWord(const std::string& text);

}  // namespace verso::cli
