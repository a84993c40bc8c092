#pragma once

#include "common/stopwatch.h"
#include "config/plan/compute.h"
#include "config/settings/architecture.h"
#include "data/training_data.h"
#include "package/run_folder.h"
#include "package/run_start.h"

namespace verso {

/// What the data needs to know of the job that it feeds.
struct DataConsumer {
  Peers& processes;  ///< For the data alone. Every process gets every batch whole.
  int ranks;         ///< The devices of all processes.
  StopToken stop;
  const RunFolder* folder;           ///< Null in a dry run, and in every process but the one that leads.
  std::optional<Hardware> hardware;  ///< Only if the run is to be planned. It is the same in every process.
  Stopwatch clock;                   ///< Since the run was started.
};

struct OpenedData {
  TrainingData data;
  Architecture architecture;  ///< With the plan, the paths and the sizes of the vocabularies, and the length limit.
  Values builtVocabularies;   ///< The paths of those that this start has built, or would have but for a dry run.
  Values findings;            ///< Of the check of the corpus.
  Config planned{kTrain};     ///< The options that the plan has chosen.
  std::string plan;           ///< Lines of text; empty without one.
};

/// Opens and checks the corpora, loads or builds the vocabularies, and makes the plan of an automatic run.
OpenedData openTrainingData(const Architecture& architecture, const RunStart& start, const DataConsumer& consumer);

}  // namespace verso
