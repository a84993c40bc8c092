#pragma once

#include "config/config.h"
#include "package/run_start.h"

namespace verso {

/// The options of a command from all their sources. Flags win, then config files, then what a run with a checkpoint has
/// saved, then the preset, then the defaults. Config files stand in for the saved options, so that a line which is
/// taken out of one no longer counts; only the preset then yields to them, and the few of keptOptionsOf stay. A folder
/// becomes the model that it stands for.
///
/// A new run that says nothing of its model gets `task: auto`, unless `keepsMarianModel` asks for Marian's default.
Config resolveOptions(const Config& flags, bool keepsMarianModel = false);

/// How a training run with these options would start at this moment.
RunStart startOf(const Config& config);

/// The options of a training run's next attempt: with fallback `number` over them, if that is not 0, and without those
/// for one start only once the run has saved.
Config withFallback(const Config& config, int64_t number, bool hasSaved);

}  // namespace verso
