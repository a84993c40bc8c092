#pragma once

#include "cli/config.h"
#include "data/batch.h"
#include "data/corpus.h"

namespace verso::cli {

/// The text that an option names, for the first `streams` streams of the model.
TextSource textSource(const Config& config, std::string_view option, size_t streams);

/// The tokenizer that the options ask for, outside training: it crops, and never samples.
Tokenizer tokenizerFor(const Config& config, Vocabularies vocabularies, int maxLength);

BatchingSettings batchingSettings(const Config& config);

}  // namespace verso::cli
