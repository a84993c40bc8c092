#pragma once

#include <array>
#include <span>

#include "data/checks/terms.h"

namespace verso {

/// The terms of a source, and those of its target.
using TermPair = std::array<std::vector<Term>, 2>;

/// What a sample of a corpus tells about its frequent terms: which side each belongs to, and which term of the other
/// side most often comes with it.
class Lexicon {
 public:
  Lexicon() = default;
  explicit Lexicon(std::span<const TermPair> sample);

  /// The log-odds that a source and a target translate each other, rather than being any two lines.
  float relatedness(const std::vector<Term>& source, const std::vector<Term>& target) const;
  /// Whether the source is clearly in the targets' language, and the target in that of the sources.
  bool isSwapped(const TermPair& pair) const;

  template <class Self, class Visit>
  static void visitFields(Self& self, const Visit& visit) {
    visit(self.partners_[0], self.partners_[1], self.leanings_);
  }

 private:
  struct Partner {
    Term term, partner;
    float ifPresent, ifAbsent;  ///< What the partner adds to the log-odds.
  };
  struct Leaning {
    Term term;
    float toSource;  ///< The log-odds that a line with this term is a source.
  };

  // All are sorted by their term.
  std::array<std::vector<Partner>, 2> partners_;  ///< Of the source's terms, and of the target's.
  std::vector<Leaning> leanings_;
};

}  // namespace verso
