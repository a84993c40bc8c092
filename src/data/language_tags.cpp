#include "data/language_tags.h"

namespace verso {

bool isLanguageTag(std::string_view token) {
  return token.starts_with(">>") && token.ends_with("<<");
}

std::string_view leadingTagsOf(std::string_view line) {
  constexpr size_t kMaxBytes = 100;
  size_t bytes = 0;
  for (size_t end = 0; (end = line.find(' ', bytes)) < kMaxBytes; bytes = end + 1) {
    const std::string_view word = line.substr(bytes, end - bytes);
    const bool isTag = isLanguageTag(word) || (word.starts_with("<2") && word.ends_with('>')) ||
                       (word.starts_with("__") && word.ends_with("__"));
    if (!isTag) break;
  }
  return line.substr(0, bytes);
}

}  // namespace verso
