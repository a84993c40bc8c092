#pragma once

#include "data/vocabulary.h"
#include "graph/parameters.h"

namespace verso {

/// Where a new run's weights come from, other than the seed.
struct InitialWeights {
  std::string pretrainedModel;
};

void setInitialWeights(Backend& backend, Parameters& parameters, const InitialWeights& settings,
                       const Vocabularies& vocabularies, uint64_t seed);

}  // namespace verso
