#pragma once

#include "cli/options/config.h"
#include "cli/options/yaml.h"

namespace verso::cli {

/// Sets the option of an entry.
void apply(Config& config, const YamlEntry& entry);

/// The flags laid over the files that --config names, with paths resolved and aliases not yet expanded.
Config withConfigFiles(const Config& flags);

/// The options in a run's <model>.yml, but for those that were meant for one start only.
Config readSavedConfig(const std::string& path);

/// A config with one value of an option of Kind::Options laid over it.
Config withOptions(const Config& config, const std::string& flowMap);

}  // namespace verso::cli
