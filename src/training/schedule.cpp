#include "training/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "common/digit_groups.h"
#include "common/text.h"

namespace verso {

std::optional<Amount> Amount::parse(std::string_view text) {
  Amount amount;
  if (text.ends_with('u') || text.ends_with('t') || text.ends_with('e')) {
    amount.unit = static_cast<Unit>(text.back());
    text.remove_suffix(1);
  }
  const std::optional<std::string> plain = withoutThousandsSeparators(text);
  if (!plain) return std::nullopt;
  std::string_view digits = *plain;
  double multiplier = 1;
  for (const auto& [suffix, value] : {std::pair{'k', 1e3}, {'K', 1e3}, {'M', 1e6}, {'G', 1e9}, {'T', 1e12}}) {
    if (!digits.ends_with(suffix)) continue;
    multiplier = value;
    digits.remove_suffix(1);
    break;
  }
  double number = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::fixed);
  number *= multiplier;
  const bool whole = number >= 0 && number < 1e18 && std::abs(number - std::round(number)) <= 1e-12 * number;
  if (error != std::errc{} || end != digits.data() + digits.size() || !whole) return std::nullopt;
  amount.count = std::llround(number);
  return amount;
}

std::optional<std::vector<Amount>> Amount::parseList(std::string_view text) {
  const std::vector<std::string_view> parts = splitAt(text, ", ");
  // One comma or space after a few digits may stand within a number, so `parse` has to judge it.
  const auto runsOn = [&](size_t i) {
    return i + 1 < parts.size() && parts[i + 1].data() == parts[i].data() + parts[i].size() + 1 &&
           parts[i].size() <= 3 && std::isdigit(static_cast<unsigned char>(parts[i].back())) != 0;
  };
  std::vector<Amount> amounts;
  for (size_t i = 0; i < parts.size(); ++i) {
    const char* start = parts[i].data();
    while (runsOn(i)) ++i;
    const std::optional<Amount> amount = parse({start, parts[i].data() + parts[i].size()});
    if (!amount) return std::nullopt;
    amounts.push_back(*amount);
  }
  return amounts;
}

int64_t Amount::measure(const Progress& progress) const {
  return unit == Unit::Updates ? progress.updates : unit == Unit::Labels ? progress.labels : progress.data.epoch;
}

bool Amount::isDue(const Progress& progress, int64_t labels) const {
  const int64_t now = measure(progress);
  return count > 0 && now / count != (now - (unit == Unit::Labels ? labels : 1)) / count;
}

double LogicalEpoch::at(const Progress& progress) const {
  return static_cast<double>(length.measure(progress)) / static_cast<double>(length.count);
}

std::string LogicalEpoch::text(const Progress& progress) const {
  return fmt::format("{:.{}f}", at(progress), decimals);
}

/// Epochs count from 1, so their limit is reached only on passing it.
bool LogicalEpoch::reaches(const Amount& limit, const Progress& progress) const {
  if (limit.count == 0) return false;
  return limit.unit == Amount::Unit::Epochs ? at(progress) > static_cast<double>(limit.count)
                                            : limit.measure(progress) >= limit.count;
}

bool StepDecay::isDueAtEpoch(const Progress& progress) const {
  const auto reached = [](int64_t count, int64_t threshold) { return threshold > 0 && count >= threshold; };
  return reached(progress.data.epoch, fromEpoch) || reached(progress.updates, fromUpdates) ||
         reached(progress.mostStalls, fromStalls);
}

bool StepDecay::isDueAtUpdate(const Progress& progress) const {
  const int64_t past = progress.updates - firstUpdate;
  return firstUpdate > 0 && updatePeriod > 0 && past >= 0 && past % updatePeriod == 0;
}

void RateSchedule::cycleWarmUp(Progress& progress) const {
  if (cyclesWarmUp && warmUp.count > 0 &&
      warmUp.measure(progress) / warmUp.count > progress.nextWarmUpStart / warmUp.count)
    restartWarmUp(progress);
}

float RateSchedule::rate(const Progress& progress) const {
  double current = peak;
  if (warmUp.count > 0) {
    // A start that lies ahead was counted in another unit, before the options changed.
    const int64_t now = warmUp.measure(progress);
    const int64_t passed = now - (progress.warmUpStart <= now ? progress.warmUpStart : 0);
    double warm = static_cast<double>(passed) / static_cast<double>(warmUp.count);
    if (const Amount last = end(progress); progress.pace.end > 0 && progress.warmUpStart == 0) {
      // A warm-up that was meant for a longer run must not take more than this share of a time budget.
      constexpr double kMostShare = 0.2;
      warm =
          std::max(warm, static_cast<double>(last.measure(progress)) / (kMostShare * static_cast<double>(last.count)));
    }
    current = start + (peak - start) * std::min(warm, 1.0);
  }
  if (const int64_t past = decayScale.measure(progress) - decayStart.count; decayScale.count > 0 && past > 0) {
    current *= std::sqrt(static_cast<double>(decayScale.count) / static_cast<double>(past + decayScale.count));
  }
  return static_cast<float>(current * linearFactor(progress) * progress.rateFactor);
}

Amount RateSchedule::end(const Progress& progress) const {
  const Amount::Unit unit = linearEnd.count > 0 ? linearEnd.unit : Amount::Unit::Labels;
  return {progress.pace.end > 0 ? progress.pace.end : linearEnd.count, unit};
}

double RateSchedule::linearFactor(const Progress& progress) const {
  const Amount last = end(progress);
  if (last.count == 0) return 1;
  const double first = progress.pace.end > 0 ? progress.pace.start : static_cast<double>(linearStart.count);
  const auto left = static_cast<double>(last.count - last.measure(progress));
  return left > 0 ? std::min(left / (static_cast<double>(last.count) - first), 1.0) : 0;
}

}  // namespace verso
