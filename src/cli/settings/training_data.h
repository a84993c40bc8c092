#pragma once

#include <atomic>

#include "cli/settings/model_options.h"
#include "common/peers.h"
#include "data/training_data.h"

namespace verso::cli {

/// What the data needs to know of the job that it feeds.
struct DataConsumer {
  Peers& processes;  ///< For the data alone. Every process gets every batch whole.
  int ranks;         ///< The devices of all processes.
  const std::atomic<bool>& interrupted;
};

/// Opens the corpora, and loads or builds the vocabularies. `trainedModel` is the one that the run starts from, if any.
TrainingData openTrainingData(Config& config, Architecture& architecture, const std::string& trainedModel,
                              const DataConsumer& consumer);

}  // namespace verso::cli
