#pragma once

#include "data/vocabulary.h"
#include "models/model.h"

namespace verso {

/// Where a new run's weights come from, other than the seed.
struct InitialWeights {
  std::string pretrainedModel;
};

void setInitialWeights(Backend& backend, Model& model, const InitialWeights& settings, const Vocabularies& vocabularies,
                       uint64_t seed);

}  // namespace verso
