#include "data/checks/terms.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <utility>

#include "common/utf8.h"
#include "tensors/functional/random.h"

namespace verso {

std::vector<Term> termsOf(std::string_view text) {
  constexpr int kLettersInTerm = 5;  // So that the forms of a word are mostly one term.
  constexpr size_t kMaxTerms = 100;

  std::vector<Term> terms;
  Term term = 0;
  int letters = 0;
  const auto endTerm = [&] {
    if (std::exchange(letters, 0) > 0) terms.push_back(std::exchange(term, 0));
  };
  while (!text.empty() && terms.size() < kMaxTerms) {
    const utf8::Character character = utf8::first(text);
    text.remove_prefix(std::max<size_t>(character.bytes, 1));
    const auto code = static_cast<UChar32>(character.code);
    const uint32_t category = U_GET_GC_MASK(code);
    if ((category & U_GC_M_MASK) != 0) continue;
    const bool isLetter = (category & (U_GC_L_MASK | U_GC_N_MASK)) != 0;
    const bool standsAlone = code > 0xFF && u_hasBinaryProperty(code, UCHAR_IDEOGRAPHIC) != 0;
    if (!isLetter || standsAlone) endTerm();
    if (isLetter && letters++ < kLettersInTerm) term = random::mix32(term + u_tolower(code));
    if (standsAlone) endTerm();
  }
  endTerm();
  std::ranges::sort(terms);
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  return terms;
}

}  // namespace verso
