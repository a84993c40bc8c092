#pragma once

#include <string>
#include <string_view>
#include <vector>

// What Unicode says about UTF-8 text, from ICU. None of it depends on the user's locale.
namespace verso::unicode {

bool isAscii(std::string_view text);

std::string composed(std::string_view text);    ///< NFC
std::string decomposed(std::string_view text);  ///< NFD
/// NFKC, which puts plain characters in the place of their variants, such as a space in that of a no-break space.
std::string simplified(std::string_view text);

/// Whether a text ends in the manner of Chinese and Japanese, where no space comes between two sentences.
bool endsWithoutSpacing(std::string_view text);

enum class Unit {
  Sentence,
  Unbreakable,  ///< What stays on one line of a page: a word with its punctuation, or a Chinese character.
  Character,    ///< A letter with its accents.
};

/// The parts of a text, which cover all of it.
std::vector<std::string_view> split(std::string_view text, Unit unit);

}  // namespace verso::unicode
