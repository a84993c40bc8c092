#pragma once

#include "cli/options/config.h"

namespace verso::cli {

/// Runs the program and returns its exit code. `words` is the whole command line.
int runVerso(const std::vector<std::string>& words);

/// "Verso v1.2.3"
std::string versionText();

/// Logs the version, the command line and the options in use.
void logInvocation(const std::vector<std::string>& words, const Config& config);

int train(Config& config, const std::vector<std::string>& words);
int decode(Config& config, const std::vector<std::string>& words);
int score(Config& config, const std::vector<std::string>& words);
int vocab(Config& config, const std::vector<std::string>& words);
int convert(Config& config, const std::vector<std::string>& words);
int average(Config& config, const std::vector<std::string>& words);
int inspect(Config& config, const std::vector<std::string>& words);
int report(Config& config, const std::vector<std::string>& words);
int completion(Config& config, const std::vector<std::string>& words);
int manual(Config& config, const std::vector<std::string>& words);

}  // namespace verso::cli
