#include "data/unicode.h"

#include <unicode/brkiter.h>
#include <unicode/normalizer2.h>
#include <unicode/uscript.h>

#include <algorithm>
#include <memory>

#include "common/error.h"

namespace verso::unicode {
namespace {

void check(UErrorCode status) {
  require(U_SUCCESS(status) != 0, "ICU failed: {}", u_errorName(status));
}

std::string normalised(std::string_view text, const icu::Normalizer2* (*formOf)(UErrorCode&)) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* form = formOf(status);
  check(status);
  std::string result;
  icu::StringByteSink<std::string> sink(&result, static_cast<int32_t>(text.size()));
  form->normalizeUTF8(0, text, sink, nullptr, status);
  check(status);
  return result;
}

}  // namespace

bool isAscii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

std::string composed(std::string_view text) {
  return normalised(text, icu::Normalizer2::getNFCInstance);
}

std::string decomposed(std::string_view text) {
  return normalised(text, icu::Normalizer2::getNFDInstance);
}

std::string simplified(std::string_view text) {
  return normalised(text, icu::Normalizer2::getNFKCInstance);
}

bool endsWithoutSpacing(std::string_view text) {
  if (text.empty()) return false;
  auto end = static_cast<int32_t>(text.size());
  UChar32 last = 0;
  U8_PREV(text.data(), 0, end, last);  // NOLINT(bugprone-*,readability-*) The macro is ICU's.
  const int32_t width = u_getIntPropertyValue(last, UCHAR_EAST_ASIAN_WIDTH);
  return width == U_EA_FULLWIDTH || uscript_hasScript(last, USCRIPT_HAN) != 0 ||
         uscript_hasScript(last, USCRIPT_HIRAGANA) != 0 || uscript_hasScript(last, USCRIPT_KATAKANA) != 0;
}

std::vector<std::string_view> split(std::string_view text, Unit unit) {
  using icu::BreakIterator;
  const auto create = unit == Unit::Sentence      ? BreakIterator::createSentenceInstance
                      : unit == Unit::Unbreakable ? BreakIterator::createLineInstance
                                                  : BreakIterator::createCharacterInstance;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUTextPointer bytes(utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
  const std::unique_ptr<BreakIterator> breaks(create(icu::Locale::getRoot(), status));
  check(status);
  breaks->setText(bytes.getAlias(), status);
  check(status);

  std::vector<std::string_view> parts;
  for (int32_t start = breaks->first(), end = 0; (end = breaks->next()) != BreakIterator::DONE; start = end)
    parts.push_back(text.substr(start, end - start));
  return parts;
}

}  // namespace verso::unicode
