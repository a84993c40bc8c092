#pragma once

#include "config/plan/compute.h"
#include "config/plan/plan.h"
#include "data/checks/corpus_profile.h"

namespace verso {

/// Chooses the vocabularies and whether the sides share their embeddings. `isPretrained` if a model has fixed both.
void planVocabularies(Plan& plan, const CorpusProfile& corpus, const Compute& compute, bool isPretrained);

}  // namespace verso
