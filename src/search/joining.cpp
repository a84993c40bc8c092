#include "search/joining.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace verso {
namespace {

/// For each token of each part, its position in the whole line. All are counted in the model's order.
std::vector<std::vector<size_t>> positionsInLine(const LongLine& line, bool reversed) {
  size_t length = line.tagTokens;
  for (const Tokens& part : line.parts) length += part.size() - 1 - line.tagTokens;

  std::vector<std::vector<size_t>> all;
  size_t next = line.tagTokens;
  for (const Tokens& part : line.parts) {
    std::vector<size_t>& positions = all.emplace_back();
    for (size_t i = 0; i + 1 < part.size(); ++i) {
      const size_t position = i < line.tagTokens ? i : next++;
      positions.push_back(reversed ? length - 1 - position : position);
    }
    if (reversed) std::ranges::reverse(positions);
    positions.push_back(length);  // Every </s> becomes the line's.
  }
  return all;
}

/// The </s> of what `whole` has so far goes, and its score counts for the token that follows.
void append(Translation& whole, const Translation& part, const std::vector<size_t>& positions) {
  float endScore = 0;
  if (whole.tokenScores.size() > whole.tokens.size() && !part.tokenScores.empty()) {
    endScore = whole.tokenScores.back();
    whole.tokenScores.pop_back();
    if (!whole.alignment.empty()) whole.alignment.pop_back();
  }
  whole.tokens.insert(whole.tokens.end(), part.tokens.begin(), part.tokens.end());
  for (const float score : part.tokenScores) whole.tokenScores.push_back(score + std::exchange(endScore, 0));
  for (const std::vector<float>& weights : part.alignment) {
    std::vector<float>& row = whole.alignment.emplace_back(positions.back() + 1);
    for (size_t i = 0; i < weights.size(); ++i) row[positions[i]] = weights[i];
  }
  whole.logProbability += part.logProbability;
  whole.score += part.score;
  whole.memberScores.resize(part.memberScores.size());
  for (size_t i = 0; i < part.memberScores.size(); ++i) whole.memberScores[i] += part.memberScores[i];
  whole.isCut = whole.isCut || part.isCut;
}

}  // namespace

std::vector<Translation> joinTranslations(const LongLine& line, const std::vector<std::vector<Translation>>& beams,
                                          size_t count, float lengthExponent, bool reversed) {
  const std::vector<std::vector<size_t>> positions = positionsInLine(line, reversed);
  std::vector<Translation> joined(count);
  for (size_t rank = 0; rank < count; ++rank) {
    for (size_t i = 0; i < beams.size(); ++i) {
      const size_t part = reversed ? beams.size() - 1 - i : i;
      if (i > 0) joined[rank].joints.push_back(joined[rank].tokens.size());
      append(joined[rank], beams[part][std::min(rank, beams[part].size() - 1)], positions[part]);
    }
    // Scores that are divided by their lengths are averaged, and others are summed. Either keeps the order.
    joined[rank].score /= std::pow(static_cast<float>(beams.size()), lengthExponent);
  }
  return joined;
}

}  // namespace verso
