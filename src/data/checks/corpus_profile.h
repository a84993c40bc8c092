#pragma once

#include <array>

#include "data/checks/pair.h"

namespace verso {

/// What can be known of a corpus before it has a vocabulary.
struct CorpusProfile {
  /// The means of a line.
  struct Side {
    double bytes = 0;
    double terms = 0;
  };

  int64_t pairs = 0;  ///< Those that are trained on.
  Side source, target;
  double sharedLetters = 0;  ///< How far the two sides' letters have the same frequencies, from 0 to 1.
  double shareWithTabs = 0;  ///< Of the targets.

  static CorpusProfile of(std::span<const Pair> sample, int64_t pairs);
};

}  // namespace verso
