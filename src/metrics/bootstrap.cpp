#include "metrics/bootstrap.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensors/functional/random.h"

namespace verso {
namespace {

std::vector<double> scoresOfSamples(const TextMetric& metric, const std::vector<TextMetric::Counts>& lines) {
  std::vector<double> scores(Bootstrap::kSamples);
  for (size_t sample = 0; sample < scores.size(); ++sample) {
    TextMetric::Counts total;
    for (size_t draw = 0; draw < lines.size(); ++draw) total += lines[random::key(sample, draw) % lines.size()];
    scores[sample] = metric.score(total);
  }
  return scores;
}

double marginOf(std::vector<double> scores) {
  std::ranges::sort(scores);
  const size_t tail = scores.size() / 40;
  return (scores[scores.size() - 1 - tail] - scores[tail]) / 2;
}

/// The differences of the samples, moved to a mean of 0, are those that chance would give.
double pValueOf(const std::vector<double>& first, const std::vector<double>& second, double observed) {
  std::vector<double> differences(first.size());
  for (size_t i = 0; i < first.size(); ++i) differences[i] = std::abs(second[i] - first[i]);
  const auto count = static_cast<double>(differences.size());
  const double mean = std::accumulate(differences.begin(), differences.end(), 0.0) / count;
  // Unlike in sacreBLEU, a tie counts, so that a system does not differ from itself.
  const auto asLarge = std::ranges::count_if(differences, [&](double one) { return one - mean >= std::abs(observed); });
  return (static_cast<double>(asLarge) + 1) / (count + 1);
}

}  // namespace

std::vector<Bootstrap::Estimate> Bootstrap::compare(const TextMetric& metric,
                                                    const std::vector<std::vector<std::string>>& systems,
                                                    const std::vector<std::string>& references) {
  std::vector<Estimate> estimates;
  std::vector<double> ofFirst;
  for (const std::vector<std::string>& system : systems) {
    std::vector<TextMetric::Counts> lines(references.size());
    TextMetric::Counts total;
    for (size_t line = 0; line < lines.size(); ++line)
      total += lines[line] = metric.count(system[line], references[line]);
    const std::vector<double> scores = scoresOfSamples(metric, lines);
    Estimate estimate{metric.score(total), marginOf(scores)};
    if (estimates.empty()) {
      ofFirst = scores;
    } else {
      estimate.pValue = pValueOf(ofFirst, scores, estimate.score - estimates.front().score);
    }
    estimates.push_back(estimate);
  }
  return estimates;
}

}  // namespace verso
