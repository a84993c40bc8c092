#pragma once

#include <string>
#include <string_view>

namespace verso::utf8 {

struct Character {
  char32_t code = 0;
  size_t bytes = 0;  ///< 0 if it is malformed.
};

/// The one that a text starts with, which must not be empty.
Character first(std::string_view text);

void append(std::string& text, char32_t code);

/// Whether it is well-formed and has no NUL.
bool isText(std::string_view text);

}  // namespace verso::utf8
