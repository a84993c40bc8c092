#pragma once

#include <string>
#include <string_view>

// Changes of case for any script that has them. Bytes that are not UTF-8 stay as they are.
namespace verso {

std::string upperCase(std::string_view text);

/// Capitalises every word but English articles, conjunctions and short prepositions inside a sentence.
std::string englishTitleCase(std::string_view text);

}  // namespace verso
