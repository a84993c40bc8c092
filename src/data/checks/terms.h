#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace verso {

/// The hash of a rough word, which needs no vocabulary: the first letters of a word in lower case, or one Chinese
/// character.
using Term = uint32_t;

/// The distinct terms at the start of a text, sorted.
std::vector<Term> termsOf(std::string_view text);

}  // namespace verso
