#include "data/checks/lexicon.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

namespace verso {
namespace {

/// A rarer term, or a partner that comes with it less often, may be chance.
constexpr int kLeastTermLines = 4;
constexpr int kLeastSharedLines = 3;
/// In nats, of a partner's lines against chance.
constexpr double kLeastSignificance = 10;

/// The terms of a sample, numbered from 0.
struct TermIndex {
  explicit TermIndex(std::span<const TermPair> sample) : numbered(sample.size()) {
    std::unordered_map<Term, int32_t> numbers;
    for (int32_t line = 0; line < std::ssize(sample); ++line) {
      for (const int side : {0, 1}) {
        for (const Term term : sample[line][side]) {
          const auto [place, isNew] = numbers.emplace(term, terms.size());
          if (isNew) terms.push_back({term});
          terms[place->second].lines[side].push_back(line);
          numbered[line][side].push_back(place->second);
        }
      }
    }
  }

  struct Occurrences {
    Term term;
    std::array<std::vector<int32_t>, 2> lines;  ///< Those that have it in the source, and in the target.
  };
  std::vector<Occurrences> terms;
  std::vector<std::array<std::vector<int32_t>, 2>> numbered;  ///< The sample itself.
};

template <class Entry>
const Entry* entryOf(const std::vector<Entry>& sorted, Term term) {
  const auto found = std::ranges::lower_bound(sorted, term, {}, &Entry::term);
  return found != sorted.end() && found->term == term ? &*found : nullptr;
}

}  // namespace

Lexicon::Lexicon(std::span<const TermPair> sample) {
  const TermIndex index(sample);
  std::vector<int> shared(index.terms.size());
  std::vector<int32_t> candidates;
  for (const auto& [term, lines] : index.terms) {
    const auto countIn = [&own = lines](int side) { return static_cast<double>(own[side].size()); };
    if (countIn(0) + countIn(1) >= kLeastTermLines)
      leanings_.push_back({term, static_cast<float>(std::log((countIn(0) + 1) / (countIn(1) + 1)))});

    for (const int side : {0, 1}) {
      if (countIn(side) < kLeastTermLines) continue;
      candidates.clear();
      for (const int32_t line : lines[side]) {
        for (const int32_t other : index.numbered[line][1 - side]) {
          if (shared[other]++ == 0) candidates.push_back(other);
        }
      }
      Partner best{};
      double bestSignificance = kLeastSignificance;
      for (const int32_t other : candidates) {
        const int together = std::exchange(shared[other], 0);
        const double p = (together - 0.5) / (countIn(side) + 1);
        const double chance =
            static_cast<double>(index.terms[other].lines[1 - side].size()) / static_cast<double>(sample.size());
        if (together < kLeastSharedLines || p <= chance) continue;
        const double ifPresent = std::log(p / chance);
        const double ifAbsent = std::log((1 - p) / (1 - chance));
        const double significance = countIn(side) * (p * ifPresent + (1 - p) * ifAbsent);
        if (significance <= bestSignificance) continue;
        bestSignificance = significance;
        best = {term, index.terms[other].term, static_cast<float>(ifPresent), static_cast<float>(ifAbsent)};
      }
      if (bestSignificance > kLeastSignificance) partners_[side].push_back(best);
    }
  }
  std::ranges::sort(leanings_, {}, &Leaning::term);
  for (std::vector<Partner>& partners : partners_) std::ranges::sort(partners, {}, &Partner::term);
}

float Lexicon::relatedness(const std::vector<Term>& source, const std::vector<Term>& target) const {
  std::array<float, 2> logOdds{};
  for (const int side : {0, 1}) {
    for (const Term term : side == 0 ? source : target) {
      if (const Partner* known = entryOf(partners_[side], term))
        logOdds[side] += std::ranges::binary_search(side == 0 ? target : source, known->partner) ? known->ifPresent
                                                                                                 : known->ifAbsent;
    }
  }
  // One side may be in a language that the sample has little of, and then lacks the partners of the other side's terms.
  return std::max(logOdds[0], logOdds[1]);
}

bool Lexicon::isSwapped(const TermPair& pair) const {
  constexpr float kLeastForLine = 3;
  constexpr float kLeastForEachTerm = 0.5F;
  const auto leansAway = [&](int side) {
    float away = 0;
    for (const Term term : pair[side]) {
      if (const Leaning* known = entryOf(leanings_, term)) away += side == 0 ? -known->toSource : known->toSource;
    }
    return away > std::max(kLeastForLine, kLeastForEachTerm * static_cast<float>(pair[side].size()));
  };
  return leansAway(0) && leansAway(1);
}

}  // namespace verso
