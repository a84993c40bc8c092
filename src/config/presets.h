#pragma once

#include "config/config.h"

namespace verso {

/// Replaces the options that stand for others, such as `task`, by those others. `flags` holds what was typed.
///
/// A preset never changes an option that the user set. A typed switch, such as --no-shuffle, counts as the flag that it
/// stands for, and so wins over config files.
///
/// `task: auto` stays, since the rest of its choices need a look at the corpus.
Config withPresets(const Config& config, const Config& flags);

bool isAutomatic(const Config& config);

}  // namespace verso
