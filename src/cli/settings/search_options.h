#pragma once

#include "cli/options/config.h"
#include "search/beam_search.h"

namespace verso::cli {

/// For decoding or validation. A shortlist needs the vocabularies, so it is added later.
SearchSettings searchSettings(const Config& config);
void addShortlist(const Config& config, const Vocabularies& vocabularies, SearchSettings& settings);

/// One for each model.
std::vector<float> ensembleWeights(const Config& config);

TranslationFormat translationFormat(const Config& config);
CostType costTypeNamed(const std::string& name);

/// Writes the binary form of a lexical shortlist. `shortlist` is the option's values: path, first, best and threshold.
void convertShortlist(const Values& shortlist, const Values& vocabularies, const std::string& output);

}  // namespace verso::cli
