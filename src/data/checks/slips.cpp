#include "data/checks/slips.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace verso {
namespace {

constexpr int64_t kWindow = 48;
constexpr int64_t kMaxOffset = 12;
/// Correlations of lengths in a window. By chance they have a deviation of 0.15.
constexpr double kUnrelated = 0.35;
constexpr double kRelated = 0.6;

/// The lengths of the sources, against those of the targets some lines away.
class Shifted {
 public:
  explicit Shifted(std::span<const LineLengths> lines) : lines_(lines) {}

  /// The offset at which a window fits. Nothing if it fits at none. Only a new one has to fit closely.
  std::optional<int64_t> offsetAt(int64_t start, int64_t current) const {
    const double inPlace = correlation(start, 0);
    if (current != 0 && correlation(start, current) > std::max(inPlace, kUnrelated)) return current;
    if (inPlace > kUnrelated) return 0;
    std::optional<int64_t> best;
    double highest = kRelated;
    for (int64_t offset = -kMaxOffset; offset <= kMaxOffset; ++offset) {
      const double value = correlation(start, offset);
      if (value > highest) best = offset;
      highest = std::max(highest, value);
    }
    return best && isRepeatAt(start, *best) ? 0 : best;
  }

  /// Around a window's start, the place from which the second offset fits better than the first.
  int64_t changeNear(int64_t start, int64_t before, int64_t after) const {
    const int64_t first = std::max<int64_t>(start - 2 * kWindow, 0);
    const int64_t end = std::min(start + kWindow, std::ssize(lines_));
    double usual = 0;
    for (int64_t i = first; i < end; ++i) usual += ratio(i, 0) / static_cast<double>(end - first);
    int64_t change = first;
    double excess = 0;
    double least = 0;
    for (int64_t i = first; i < end; ++i) {
      excess += std::abs(ratio(i, before) - usual) - std::abs(ratio(i, after) - usual);
      if (excess < least) change = i + 1;
      least = std::min(least, excess);
    }
    return change;
  }

 private:
  const LineLengths& at(int64_t i) const { return lines_[std::clamp<int64_t>(i, 0, std::ssize(lines_) - 1)]; }
  double target(int64_t i) const { return at(i).target; }
  double ratio(int64_t i, int64_t offset) const { return target(i + offset) - lines_[i].source; }

  /// In a dialogue, each target is the next line's source on purpose.
  bool isRepeatAt(int64_t start, int64_t offset) const {
    int64_t equal = 0;
    for (int64_t i = start; i < start + kWindow; ++i) equal += at(i).sourceStart == at(i + offset).targetStart ? 1 : 0;
    return equal > kWindow / 2;
  }

  double correlation(int64_t start, int64_t offset) const {
    double x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (int64_t i = start; i < start + kWindow; ++i) {
      const double a = lines_[i].source;
      const double b = target(i + offset);
      x += a, y += b, xx += a * a, xy += a * b, yy += b * b;
    }
    const double variances = (xx - x * x / kWindow) * (yy - y * y / kWindow);
    return variances > 1e-6 ? (xy - x * y / kWindow) / std::sqrt(variances) : 0;
  }

  std::span<const LineLengths> lines_;
};

}  // namespace

std::vector<Slip> findSlips(std::span<const LineLengths> lines) {
  const Shifted shifted(lines);
  const int64_t size = std::ssize(lines);
  const auto lineAt = [&](int64_t i) { return i < size ? lines[i].line : lines.back().line + 1; };
  std::vector<Slip> slips;
  int64_t current = 0;
  std::optional<int64_t> previous;
  for (int64_t start = 0; start + kWindow <= size; start += kWindow) {
    const std::optional<int64_t> offset = shifted.offsetAt(start, current);
    // One window may fit by chance, so a change takes two in a row.
    if (offset && offset == previous && *offset != current) {
      const int64_t change = lineAt(shifted.changeNear(start - kWindow, current, *offset));
      if (current != 0) slips.back().end = change;
      current = *offset;
      if (current != 0) slips.push_back({change, change, current});
    }
    if (current != 0 && offset == current)
      slips.back().end = lineAt(start + 2 * kWindow > size ? size : start + kWindow);
    previous = offset;
  }
  return slips;
}

}  // namespace verso
