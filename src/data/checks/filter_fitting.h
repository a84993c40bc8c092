#pragma once

#include "data/checks/pair_filter.h"

namespace verso {

/// Learns from a sample of a corpus what its pairs usually look like, and sets the filter's limits from that. The
/// filter must have its slips already.
void fitFilter(PairFilter& filter, std::span<const Pair> sample);

}  // namespace verso
