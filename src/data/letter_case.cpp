#include "data/letter_case.h"

#include <algorithm>
#include <clocale>
#include <cwctype>
#include <set>

#include "common/error.h"
#include "common/utf8.h"

namespace verso {
namespace {

/// Not the user's locale, on which the training data must not depend.
locale_t unicode() {
  static const locale_t kLocale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  require(kLocale != nullptr, "changing the case of letters needs the locale C.UTF-8; install it");
  return kLocale;
}

/// Moves the first character of `text` to `changed`, in upper case. Returns whether it is a letter or a digit.
bool moveCapital(std::string_view& text, std::string& changed) {
  const utf8::Character character = utf8::first(text);
  if (character.bytes > 0) {
    utf8::append(changed, towupper_l(character.code, unicode()));
  } else {
    changed += text[0];
  }
  text.remove_prefix(std::max<size_t>(character.bytes, 1));
  return iswalnum_l(character.code, unicode()) != 0;
}

}  // namespace

std::string upperCase(std::string_view text) {
  std::string changed;
  while (!text.empty()) moveCapital(text, changed);
  return changed;
}

std::string englishTitleCase(std::string_view text) {
  static const std::set<std::string_view> kMinor{"a",  "an",  "and", "as", "at", "but", "by", "for", "from", "in",
                                                 "of", "nor", "on",  "or", "so", "the", "to", "via", "with", "yet"};
  std::string changed;
  bool startsSentence = true;
  while (!text.empty()) {
    std::string_view word = text.substr(0, std::max<size_t>(text.find(' '), 1));
    text.remove_prefix(word.size());
    // The 's and n't of tokenised text are the ends of words.
    const bool isMinor = kMinor.contains(word) || word == "n't" || (word.starts_with('\'') && word.size() <= 3);
    const bool capitalises = startsSentence || !isMinor;
    if (word != " ") startsSentence = std::string_view(".:!?").find(word.back()) != std::string_view::npos;
    while (capitalises && !word.empty() && !moveCapital(word, changed)) {
    }
    changed += word;
  }
  return changed;
}

}  // namespace verso
