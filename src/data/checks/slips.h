#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace verso {

/// Lines in which one file has slipped against the other, as after a line was lost or split.
struct Slip {
  int64_t first = 0;  ///< From 0.
  int64_t end = 0;
  int64_t offset = 0;  ///< Line n of the source belongs to line n + offset of the target.
};

struct LineLengths {
  int64_t line;
  float source, target;               ///< Logarithms.
  uint32_t sourceStart, targetStart;  ///< Hashes of the first bytes.
};

/// A translation is about as long as its source in any language, so this looks for runs of lines whose lengths fit
/// those of their neighbours and not each other's. The lines must be in order, and may have gaps.
std::vector<Slip> findSlips(std::span<const LineLengths> lines);

}  // namespace verso
