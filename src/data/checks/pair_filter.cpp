#include "data/checks/pair_filter.h"

#include <algorithm>
#include <cmath>

namespace verso {

std::optional<Skip> PairFilter::plainFlawOf(const Pair& pair) const {
  constexpr size_t kTermsOfAName = 3;  // A name or a number is often the same in both languages.
  if (!validation.empty() && std::ranges::binary_search(validation, pair.hash())) return Skip::Validation;
  const auto slip = std::ranges::upper_bound(slips, pair.line, {}, &Slip::end);
  if (slip != slips.end() && slip->first <= pair.line) return Skip::Slipped;
  if (hasTwoLanguages && pair.source == pair.target && termsOf(pair.source).size() > kTermsOfAName) return Skip::Copy;
  if (std::abs(pair.logRatio() - usualRatio) > ratioRange && pair.source != pair.target) return Skip::Ratio;
  return std::nullopt;
}

std::optional<Skip> PairFilter::flawOfTerms(const TermPair& terms) const {
  if (hasSwappedPairs && lexicon.isSwapped(terms)) return Skip::Swapped;
  if (lexicon.relatedness(terms[0], terms[1]) < leastRelatedness) return Skip::Unrelated;
  return std::nullopt;
}

std::optional<Skip> PairFilter::flawOf(const Pair& pair) const {
  if (const std::optional<Skip> flaw = plainFlawOf(pair)) return flaw;
  if (!hasSwappedPairs && leastRelatedness == -kAny) return std::nullopt;
  return flawOfTerms({termsOf(pair.source), termsOf(pair.target)});
}

}  // namespace verso
