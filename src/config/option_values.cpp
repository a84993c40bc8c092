#include "config/option_values.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "common/digit_groups.h"
#include "common/error.h"
#include "common/text.h"
#include "training/schedule.h"

namespace verso {
namespace {

/// Swapping two neighbours counts as one edit.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] =
          std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

/// A value in its one spelling, or else what was expected.
struct Reading {
  std::optional<std::string> value;
  std::string expected;
};

Reading readFlag(const std::string& text) {
  for (const auto& [spellings, meaning] : {std::pair{"true on yes 1", "true"}, {"false off no 0", "false"}}) {
    const std::vector<std::string_view> words = splitAt(spellings, " ");
    if (std::find(words.begin(), words.end(), lowerCase(text)) != words.end()) return {meaning};
  }
  return {std::nullopt, "true or false"};
}

/// Also in the forms 32,000, 1e6 and 0x10.
std::optional<int64_t> parseInteger(const std::string& written) {
  const std::string text = withoutThousandsSeparators(written).value_or("");
  char* end = nullptr;
  errno = 0;
  const int64_t value = std::strtoll(text.c_str(), &end, lowerCase(text).starts_with("0x") ? 16 : 10);
  if (errno == 0 && !text.empty() && end == text.data() + text.size()) return value;
  const std::optional<double> number = parseNumber(text);
  if (number && std::abs(*number) < 1e15 && *number == std::round(*number)) return std::llround(*number);
  return std::nullopt;
}

Reading readInteger(const std::string& text, int64_t least, int64_t most = std::numeric_limits<int32_t>::max()) {
  const std::optional<int64_t> value = parseInteger(text);
  if (value && *value >= least && *value <= most) return {std::to_string(*value)};

  return {std::nullopt, fmt::format("a whole number from {} to {}", least, most)};
}

Reading readNumber(const std::string& text, double least, double beyond, const char* expected) {
  const std::optional<double> value = parseNumber(text);
  if (value && *value >= least && *value < beyond) return {fmt::format("{}", *value)};
  return {std::nullopt, expected};
}

Reading readAmount(const std::string& text, bool allowsEpochs) {
  const std::optional<Amount> amount = Amount::parse(text);
  if (amount && (allowsEpochs || amount->unit != Amount::Unit::Epochs))
    return {amount->count == 0 ? "0" : amount->text()};
  return {std::nullopt, allowsEpochs ? "updates, target labels or epochs, such as 4000u, 2Mt or 3e"
                                     : "updates or target labels, such as 1000u or 2Mt"};
}

/// Numbers with units, as in 90s, 1.5h or 1h30m. The one spelling is in seconds.
Reading readDuration(const std::string& written) {
  constexpr double kMaxSeconds = 1e9;
  constexpr std::pair<const char*, double> kUnits[] = {
      {"s sec second seconds", 1}, {"m min minute minutes", 60}, {"h hour hours", 3600}, {"d day days", 86400}};
  if (written == "0") return {written};
  const std::string text = replaceAll(lowerCase(written), " ", "");
  const std::vector<std::string_view> numbers = splitAt(text, "abcdefghijklmnopqrstuvwxyz");
  const std::vector<std::string_view> units = splitAt(text, "0123456789.");
  double seconds = numbers.size() == units.size() && !numbers.empty() && numbers[0].data() == text.data() ? 0 : NAN;
  for (size_t i = 0; i < std::min(numbers.size(), units.size()); ++i) {
    const auto* unit = std::ranges::find_if(
        kUnits, [&](const auto& one) { return std::ranges::count(splitAt(one.first, " "), units[i]) > 0; });
    seconds += parseNumber(numbers[i]).value_or(NAN) * (unit != std::end(kUnits) ? unit->second : NAN);
  }
  if (seconds >= 0 && seconds < kMaxSeconds)
    return {seconds == 0 ? "0" : fmt::format("{:.10g}s", std::max(seconds, 0.001))};
  return {std::nullopt, "a time with its unit, such as 90s, 10m, 8h or 1h30m"};
}

Reading readChoice(const Option& option, const std::string& text) {
  const std::vector<std::string_view> choices = splitAt(option.choices, "|");
  const bool listed = std::find(choices.begin(), choices.end(), lowerCase(text)) != choices.end();
  if (listed || (text.empty() && option.choices.ends_with('|'))) return {lowerCase(text)};
  return {std::nullopt, "one of " + join({choices.begin(), choices.end()}, ", ")};
}

Reading read(const Option& option, const std::string& text) {
  constexpr double kHuge = std::numeric_limits<float>::max();
  switch (option.kind) {
    case Kind::Flag:
      return readFlag(text);
    case Kind::Integer:
      return readInteger(text, std::numeric_limits<int32_t>::min());
    case Kind::Count:
      return readInteger(text, 0);
    case Kind::Positive:
      return readInteger(text, 1);
    case Kind::Seed:
      return readInteger(text, 0, std::numeric_limits<int64_t>::max());
    case Kind::Number:
      return readNumber(text, -kHuge, kHuge, "a number");
    case Kind::Magnitude:
      return readNumber(text, 0, kHuge, "a number from 0, such as 0.5 or 1e-4");
    case Kind::Fraction:
      return readNumber(text, 0, 1 - 1e-7, "a number from 0 up to, but not including, 1");
    case Kind::Amount:
    case Kind::Period:
      return readAmount(text, option.kind == Kind::Amount);
    case Kind::Duration:
      return readDuration(text);
    case Kind::Text:
    case Kind::Path:
    case Kind::PathOrColumn:
    case Kind::FlowMap:

      break;
  }
  return option.choices.empty() ? Reading{text} : readChoice(option, text);
}

/// In a list, a comma or a space may have been meant to separate either values or thousands.
void requireWholeNumbers(const Option& option, const Values& values, const std::string& where) {
  if (!option.is(kList) || option.is(kCommand) || option.kind == Kind::Path) return;
  const auto isNumber = [](const std::string& text) { return Amount::parse(text).has_value(); };
  for (size_t i = 0; i < values.size(); ++i) {
    const bool isCutOff = i > 0 && values[i].starts_with('0') && isDigitGroup(values[i]) && isNumber(values[i - 1]);
    // A last group of 300 could also be the second of two values.
    const size_t comma = values[i].rfind(',');
    const bool isAmbiguous = comma != std::string::npos && isNumber(values[i]) && values[i][comma + 1] != '0' &&
                             option.kind != Kind::Amount && option.kind != Kind::Text;
    require<UsageError>(!isCutOff && !isAmbiguous,
                        "{} is '{:.80}', which has two readings; write each number without a thousands separator",
                        where, join(values, " "));
  }
}

}  // namespace

Values valuesFrom(const Option& option, std::string_view spelling) {
  if (!option.is(kList)) return {std::string(spelling)};
  const std::vector<std::string_view> words = splitAt(spelling, " ");
  return {words.begin(), words.end()};
}

Values checkedValues(const Option& option, Values values, const std::string& origin) {
  const std::string where = mention(option.name(), origin);
  require<UsageError>(option.is(kList) || values.size() == 1, "{} takes one value, but got {}", where, values.size());
  requireWholeNumbers(option, values, where);
  for (std::string& value : values) {
    Reading reading = read(option, value);
    // Where the flag can stand alone, configs also say true or false. For a number, false is 0.
    if (const std::optional<std::string> on = readFlag(value).value;
        !reading.value && on && !option.bare.empty() && !option.is(kList)) {
      reading = read(option, std::string(*on == "true" ? option.bare : "0"));
      if (!reading.value) reading = read(option, std::string(option.defaults));
    }

    require<UsageError>(reading.value.has_value(), "{} is '{:.80}', but should be {}", where, value, reading.expected);
    value = std::move(*reading.value);
  }
  require<UsageError>(!option.is(kRefused) || values == valuesFrom(option, option.defaults),
                      "{} is '{:.80}', which Verso does not implement; leave it out", where, join(values, " "));
  return values;
}

std::optional<double> parseNumber(std::string_view text) {
  if (text.ends_with('f')) text.remove_suffix(1);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

void refuseUnknownOption(const std::string& name, Trait command, const std::string& origin) {
  const std::string shortened = name.substr(0, 80);
  const std::string where = mention(shortened, origin);
  for (const Option* option : optionsOf(~0U)) {
    require<UsageError>(option->name() != name, "{} belongs to another command; leave it out here", where);
  }
  const Option* nearest = nullptr;
  size_t least = 1 + std::max<size_t>(2, shortened.size() / 4);
  for (const Option* option : optionsOf(command)) {
    if (const size_t distance = editDistance(lowerCase(shortened), option->name()); distance < least) {
      nearest = option;
      least = distance;
    }
  }
  if (nearest != nullptr) throw UsageError("{} is not an option; did you mean {}?", where, nearest->name());
  throw UsageError("{} is not an option; --help lists them", where);
}

}  // namespace verso
