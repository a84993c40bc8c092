#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "data/corpus.h"

namespace verso {

/// A line of the first source and of the target, without the spaces around them. A language model's has no source.
struct Pair {
  int64_t line = 0;
  std::string_view source, target;

  static Pair of(int64_t line, const TextSource& text, std::span<const std::string_view> fields);
  static Pair of(int64_t line, const Corpus& corpus);

  /// It chooses the held-out pairs, which a resumed run must keep, so it must never change.
  uint64_t hash() const;
  /// The logarithm of the target's length over the source's, in bytes. It is damped for short lines.
  float logRatio() const;
};

}  // namespace verso
