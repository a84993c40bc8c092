#pragma once

#include "cli/options/config.h"
#include "training/checkpoint_format.h"

// The YAML files beside a model.
namespace verso::cli {

std::string decoderConfig(const Config& training, const std::string& model);

/// For people and scripts, under Marian's keys. A resume does not read it,
std::string progressYaml(const Progress& progress);

/// unless Marian wrote it.
RunState readMarianProgress(const std::string& path);

}  // namespace verso::cli
