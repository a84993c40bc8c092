#pragma once

#include <string_view>

// The words at the start of a source that tell a multilingual model which language to write.
namespace verso {

/// Whether a token has the form >>deu<<, which OPUS-MT's models and MarianTokenizer use.
bool isLanguageTag(std::string_view token);

/// The tags that a line starts with, in the forms >>deu<<, <2de> and __de__, with the space after each.
std::string_view leadingTagsOf(std::string_view line);

}  // namespace verso
