#include "data/checks/filter_fitting.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "data/language_tags.h"

namespace verso {
namespace {

/// Fewer pairs do not show what is usual.
constexpr size_t kLeastPairs = 50;

float quantileOf(const std::vector<float>& sorted, double share) {
  return sorted[static_cast<size_t>(share * static_cast<double>(sorted.size() - 1))];
}

double shareBelow(const std::vector<float>& sorted, float limit) {
  return static_cast<double>(std::ranges::lower_bound(sorted, limit) - sorted.begin()) /
         static_cast<double>(sorted.size());
}

/// A ratio is wild if it is three times the usual one, and also far beyond the corpus's own spread.
void fitRatio(PairFilter& filter, std::span<const Pair> pairs) {
  constexpr float kMedianDeviations = 8;
  std::vector<float> ratios(pairs.size());
  std::ranges::transform(pairs, ratios.begin(), &Pair::logRatio);
  std::ranges::sort(ratios);
  filter.usualRatio = quantileOf(ratios, 0.5);
  for (float& ratio : ratios) ratio = std::abs(ratio - filter.usualRatio);
  std::ranges::sort(ratios);
  filter.ratioRange = std::max(std::log(3.0F), kMedianDeviations * quantileOf(ratios, 0.5));
}

bool differInLanguage(std::span<const TermPair> pairs) {
  size_t inTargets = 0;
  std::vector<Term> inBoth;
  for (const auto& [source, target] : pairs) {
    inTargets += target.size();
    std::ranges::set_intersection(source, target, std::back_inserter(inBoth));
  }
  return 2 * inBoth.size() < inTargets;
}

/// The corpus is a mix of translations and of unrelated pairs. Pairing lines at random shows how the latter score, and
/// the pairs that score below the median of those tell how many of them there are.
float leastRelatednessOf(std::span<const TermPair> pairs, const Lexicon& lexicon) {
  constexpr double kLeastShareUnrelated = 0.03;
  constexpr float kClearlyUnrelated = -1.5F;       // A lexicon that says less of a random pair knows too few words.
  constexpr double kCostOfLosingATranslation = 2;  // Against that of keeping an unrelated pair.
  std::vector<float> own(pairs.size());
  std::vector<float> atRandom(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    own[i] = lexicon.relatedness(pairs[i][0], pairs[i][1]);
    atRandom[i] = lexicon.relatedness(pairs[i][0], pairs[(i + pairs.size() / 2) % pairs.size()][1]);
  }
  std::ranges::sort(own);
  std::ranges::sort(atRandom);
  const double unrelated = 2 * shareBelow(own, quantileOf(atRandom, 0.5));
  const bool tellsApart =
      quantileOf(own, 0.5) > quantileOf(atRandom, 0.9) && quantileOf(atRandom, 0.5) < kClearlyUnrelated;
  if (!tellsApart || unrelated < kLeastShareUnrelated) return -PairFilter::kAny;

  float best = -PairFilter::kAny;
  double bestGain = 0;
  for (int percentile = 50; percentile < 100; ++percentile) {
    const float limit = quantileOf(atRandom, percentile / 100.0);
    const double caught = unrelated * shareBelow(atRandom, limit);
    const double gain = caught - kCostOfLosingATranslation * (shareBelow(own, limit) - caught);
    if (gain > bestGain) best = limit;
    bestGain = std::max(bestGain, gain);
  }
  return std::min(best, 0.0F);  // A pair with no known term scores 0, and says nothing against itself.
}

}  // namespace

void fitFilter(PairFilter& filter, std::span<const Pair> sample) {
  std::vector<Pair> pairs;
  std::ranges::copy_if(sample, std::back_inserter(pairs), [&](const Pair& pair) {
    return pair.source != pair.target && filter.plainFlawOf(pair) != Skip::Slipped;
  });
  if (pairs.size() < kLeastPairs) return;
  fitRatio(filter, pairs);

  std::vector<TermPair> terms;
  terms.reserve(pairs.size());
  for (const Pair& pair : pairs) terms.push_back({termsOf(pair.source), termsOf(pair.target)});
  filter.hasTwoLanguages = differInLanguage(terms);
  // Where tags name the target's language, one lexicon would take the rarer languages and directions for mistakes.
  const auto hasOtherTags = [&](const Pair& pair) {
    return leadingTagsOf(pair.source) != leadingTagsOf(pairs[0].source);
  };
  if (std::ranges::count_if(pairs, hasOtherTags) > std::ssize(pairs) / 1000) return;
  filter.lexicon = Lexicon(terms);
  filter.hasSwappedPairs = filter.hasTwoLanguages && std::erase_if(terms, [&](const TermPair& pair) {
                                                       return filter.lexicon.isSwapped(pair);
                                                     }) > 0;
  if (terms.size() >= kLeastPairs) filter.leastRelatedness = leastRelatednessOf(terms, filter.lexicon);
}

}  // namespace verso
