#include "metrics/units.h"

#include <fmt/core.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "common/text.h"

namespace verso {
namespace {

using Range = std::pair<char32_t, char32_t>;

/// What Python's str.split splits at.
constexpr Range kSpaces[] = {{0x09, 0x0D},     {0x1C, 0x20},     {0x85, 0x85},     {0xA0, 0xA0},     {0x1680, 0x1680},
                             {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}};
/// What `zh` splits off in effect. That takes in general punctuation and symbols, and nothing above U+FFFF.
constexpr Range kSplitAsChinese[] = {{0x2001, 0x2A6D}, {0x2E80, 0x2FDF}, {0x2FF0, 0x303F}, {0x3100, 0x312F},
                                     {0x31A0, 0x31EF}, {0x3200, 0x4DB5}, {0x4E00, 0x9FBB}, {0xF900, 0xFA2D},
                                     {0xFA30, 0xFA6A}, {0xFA70, 0xFAD9}, {0xFE10, 0xFE1F}, {0xFE30, 0xFE4F},
                                     {0xFF00, 0xFFEF}};

struct Character {
  std::string_view bytes;
  char32_t code;

  bool isIn(std::span<const Range> ranges) const {
    return std::any_of(ranges.begin(), ranges.end(),
                       [&](const Range& range) { return code >= range.first && code <= range.second; });
  }
  /// `categories` is a mask of ICU's, such as U_GC_P_MASK for punctuation.
  bool is(uint32_t categories) const { return (U_GET_GC_MASK(code) & categories) != 0; }
  int32_t property(UProperty which) const { return u_getIntPropertyValue(static_cast<UChar32>(code), which); }

  bool isHan() const { return property(UCHAR_SCRIPT) == USCRIPT_HAN; }
  /// Whether its script, other than Han, puts no spaces between words.
  bool isOtherUnspaced() const {
    static constexpr std::array kScripts{USCRIPT_HIRAGANA, USCRIPT_KATAKANA, USCRIPT_TIBETAN,
                                         USCRIPT_JAVANESE, USCRIPT_BALINESE, USCRIPT_YI};
    // Those of South-East Asia have a class of their own for breaking lines.
    return property(UCHAR_LINE_BREAK) == U_LB_COMPLEX_CONTEXT ||
           std::ranges::count(kScripts, property(UCHAR_SCRIPT)) > 0;
  }
  /// Such as the danda or the Arabic comma, but not the quotation marks and dashes that Latin text has too.
  bool isScriptPunctuation() const {
    return code > 0xFF && is(U_GC_P_MASK) && property(UCHAR_BLOCK) != UBLOCK_GENERAL_PUNCTUATION;
  }
};

/// A byte that is no part of a UTF-8 sequence is a character of its own.
std::vector<Character> charactersOf(std::string_view text) {
  std::vector<Character> characters;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text[0]);
    const size_t length = std::countl_one(first);
    char32_t code = first & (0x7FU >> length);
    size_t end = 1;
    for (; end < std::min(length, text.size()) && (text[end] & 0xC0) == 0x80; ++end)
      code = code << 6 | (text[end] & 0x3F);
    characters.push_back({text.substr(0, end), length == 0 || (length > 1 && end == length) ? code : U'\uFFFD'});
    text.remove_prefix(end);
  }
  return characters;
}

Units wordsOf(std::string_view line) {
  std::string spaced;
  for (const Character& character : charactersOf(line)) spaced += character.isIn(kSpaces) ? " " : character.bytes;
  Units words;
  for (const std::string_view word : splitAt(spaced, " ")) words.add(word);
  return words;
}

Units lettersOf(std::string_view line) {
  Units letters;
  for (const Character& character : charactersOf(line)) {
    if (!character.isIn(kSpaces)) letters.add(character.bytes);
  }
  return letters;
}

/// Like a regular expression's substitution, this finds pairs from the left that do not overlap.
std::string replacePairs(std::string_view text, bool (*matches)(char, char), fmt::format_string<char, char> spaced) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i + 1 < text.size() && matches(text[i], text[i + 1])) {
      result += fmt::format(spaced, char{text[i]}, char{text[i + 1]});
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

bool isDigit(char c) {
  return c >= '0' && c <= '9';
}

bool isPoint(char c) {
  return c == '.' || c == ',';
}

/// mteval's rules: full stops and commas stay between digits, and a hyphen stays unless it follows one.
Units splitOffPunctuation(std::string_view line) {
  constexpr std::string_view kAlwaysSplit = R"(!"#$%&()*+/:;<=>?@[\]^_`{|}~)";
  std::string text;
  for (const char c : line)
    text += kAlwaysSplit.find(c) == std::string_view::npos ? std::string{c} : std::string{' ', c, ' '};
  text = replacePairs(
      text, [](char a, char b) { return !isDigit(a) && isPoint(b); }, "{} {} ");
  text = replacePairs(
      text, [](char a, char b) { return isPoint(a) && !isDigit(b); }, " {} {}");
  return wordsOf(replacePairs(
      text, [](char a, char b) { return isDigit(a) && b == '-'; }, "{} {} "));
}

Units tokens13a(std::string_view line) {
  std::string text(stripped(line));
  for (const auto& [from, to] :
       {std::pair{"<skipped>", ""}, {"-\n", ""}, {"&quot;", "\""}, {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}}) {
    text = replaceAll(std::move(text), from, to);
  }
  return splitOffPunctuation(fmt::format(" {} ", text));
}

Units tokensChinese(std::string_view line) {
  std::string text;
  for (const Character& character : charactersOf(stripped(line))) {
    const char* space = character.isIn(kSplitAsChinese) ? " " : "";
    text.append(space).append(character.bytes).append(space);
  }
  return splitOffPunctuation(text);
}

/// Puts spaces around punctuation that has no number on the one side, in pairs that do not overlap.
std::string spacePunctuation(std::string_view line, bool isFirstOfPair) {
  const std::vector<Character> characters = charactersOf(line);
  std::string text;
  for (size_t i = 0; i < characters.size(); ++i) {
    const Character& first = characters[i];
    const Character* second = i + 1 < characters.size() ? &characters[i + 1] : nullptr;
    if (second != nullptr && (isFirstOfPair ? first : *second).is(U_GC_P_MASK) &&
        !(isFirstOfPair ? *second : first).is(U_GC_N_MASK)) {
      text += isFirstOfPair ? fmt::format(" {} {}", first.bytes, second->bytes)
                            : fmt::format("{} {} ", first.bytes, second->bytes);
      ++i;
    } else {
      text += first.bytes;
    }
  }
  return text;
}

Units tokensInternational(std::string_view line) {
  const std::string spaced = spacePunctuation(spacePunctuation(stripped(line), false), true);
  std::string text;
  for (const Character& character : charactersOf(spaced)) {
    const char* space = character.is(U_GC_S_MASK) ? " " : "";
    text.append(space).append(character.bytes).append(space);
  }
  return wordsOf(text);
}

struct NamedTokenizer {
  const char* name;
  Units (*tokenize)(std::string_view);
};

/// In the order of BleuTokenizer.
constexpr NamedTokenizer kTokenizers[] = {
    {"13a", tokens13a}, {"zh", tokensChinese}, {"char", lettersOf}, {"none", wordsOf}, {"intl", tokensInternational}};

}  // namespace

BleuTokenizer tokenizerFor(const std::vector<std::string>& references) {
  double han = 0;
  double otherUnspaced = 0;
  double scriptPunctuation = 0;
  double words = 0;
  double lines = 0;
  for (const std::string& line : references) {
    words += wordsOf(line).count(1);
    lines += stripped(line).empty() ? 0 : 1;
    for (const Character& character : charactersOf(line)) {
      han += character.isHan() ? 1 : 0;
      otherUnspaced += character.isOtherUnspaced() ? 1 : 0;
      scriptPunctuation += character.isScriptPunctuation() ? 1 : 0;
    }
  }
  if (han + otherUnspaced <= words) {
    if (scriptPunctuation > lines / 10) return BleuTokenizer::International;
    // Single words have no longer n-grams, so their BLEU would always be 0.
    return words < 1.5 * lines ? BleuTokenizer::Characters : BleuTokenizer::Mteval13a;
  }
  // Half of Japanese is kana, and Chinese only quotes it.
  return otherUnspaced < han / 10 ? BleuTokenizer::Chinese : BleuTokenizer::Characters;
}

const char* nameOf(BleuTokenizer tokenizer) {
  return kTokenizers[static_cast<size_t>(tokenizer)].name;
}

Units tokensOf(std::string_view line, BleuTokenizer tokenizer) {
  return kTokenizers[static_cast<size_t>(tokenizer)].tokenize(line);
}

std::string_view stripped(std::string_view line) {
  std::vector<Character> characters = charactersOf(line);
  std::erase_if(characters, [](const Character& character) { return character.isIn(kSpaces); });
  if (characters.empty()) return {};
  return {characters.front().bytes.begin(), characters.back().bytes.end()};
}

}  // namespace verso
