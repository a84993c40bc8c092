#pragma once

#include <limits>
#include <optional>

#include "data/checks/lexicon.h"
#include "data/checks/pair.h"
#include "data/checks/slips.h"
#include "data/position.h"

namespace verso {

/// Tells the pairs that are clearly of no use for training. By default it finds no flaw.
struct PairFilter {
  static constexpr float kAny = std::numeric_limits<float>::infinity();

  std::vector<uint64_t> validation;  ///< The hashes of its pairs, sorted.
  std::vector<Slip> slips;
  bool hasTwoLanguages = false;  ///< Otherwise a copy may be right, as in correcting text.
  float usualRatio = 0;          ///< Of Pair::logRatio.
  float ratioRange = kAny;
  Lexicon lexicon;
  bool hasSwappedPairs = false;
  float leastRelatedness = -kAny;

  /// The flaws that take no look at the words.
  std::optional<Skip> plainFlawOf(const Pair& pair) const;
  std::optional<Skip> flawOfTerms(const TermPair& terms) const;
  std::optional<Skip> flawOf(const Pair& pair) const;

  template <class Self, class Visit>
  static void visitFields(Self& self, const Visit& visit) {
    visit(self.validation, self.slips, self.hasTwoLanguages, self.usualRatio, self.ratioRange, self.lexicon,
          self.hasSwappedPairs, self.leastRelatedness);
  }
};

}  // namespace verso
