#pragma once

#include "config/config.h"
#include "data/sentence_encoder.h"
#include "package/run_start.h"

namespace verso {

/// The vocabulary files of a training run.
struct VocabularyPlan {
  Values paths;  ///< One for each side.
  /// Whether the run builds its own in its folder, whatever lies at these paths. Otherwise it builds the missing ones.
  bool buildsOwn = false;
};

/// The files that the user names; or else those of the model that the run goes on from; or else the preset's; or else
/// one for tied embeddings; or else, as in Marian, one beside each training file. It refuses options that these
/// vocabularies cannot serve.
VocabularyPlan vocabularyPlan(const Config& config, const RunStart& start, const TrainingText& text);

/// For the vocabulary of all sides that have this path.
VocabularyRecipe vocabularyRecipe(const Config& config, const Values& paths, const std::string& path, int cores);

}  // namespace verso
