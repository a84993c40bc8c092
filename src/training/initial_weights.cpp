#include "training/initial_weights.h"

#include "common/log.h"

namespace verso {

void setInitialWeights(Backend& /*backend*/, Model& model, const InitialWeights& settings,
                       const Vocabularies& /*vocabularies*/, uint64_t seed) {
  Parameters& parameters = model.parameters();
  if (settings.pretrainedModel.empty()) return parameters.initialise(seed);
  log::info("Loading model from {}", settings.pretrainedModel);
  parameters.load(NpzReader(settings.pretrainedModel));
}

}  // namespace verso
