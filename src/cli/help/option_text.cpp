#include "cli/help/option_text.h"

#include <fmt/core.h>

#include "common/text.h"

namespace verso::cli {
namespace {

constexpr size_t kMaxPlaceholder = 24;

std::string_view wordFor(Kind kind) {
  switch (kind) {
    case Kind::Flag:
      return "";
    case Kind::Integer:
    case Kind::Count:
    case Kind::Positive:
    case Kind::Seed:
      return "N";
    case Kind::Number:
    case Kind::Magnitude:
    case Kind::Fraction:
      return "X";
    case Kind::Path:
      return "FILE";
    case Kind::PathOrColumn:
      return "FILE|COLUMN";
    case Kind::FlowMap:
      return "{OPTIONS}";
    case Kind::Amount:
    case Kind::Period:
      return "AMOUNT";
    case Kind::Duration:
      return "TIME";
    case Kind::Text:
      break;
  }
  return "TEXT";
}

}  // namespace

std::vector<std::string> flagsOf(const Option& option) {
  std::vector<std::string> flags{fmt::format("--{}", option.name())};
  if (!option.shortName().empty()) flags.push_back(fmt::format("-{}", option.shortName()));
  return flags;
}

std::vector<std::string> choicesOf(const Option& option) {
  const std::vector<std::string_view> choices = splitAt(option.choices, "|");
  return {choices.begin(), choices.end()};
}

std::string placeholderOf(const Option& option) {
  std::string one = option.choices.empty() ? std::string(wordFor(option.kind)) : join(choicesOf(option), "|");
  if (option.choices.size() > kMaxPlaceholder) one = "NAME";
  return option.is(kList) ? one + " ..." : one;
}

std::string meaningOf(const Option& option) {
  if (option.choices.size() <= kMaxPlaceholder) return std::string(option.help);
  return fmt::format("{}. {} of: {}", option.help, option.is(kList) ? "Any" : "One", join(choicesOf(option), ", "));
}

std::string synopsisOf(const Option& option) {
  const std::string placeholder = placeholderOf(option);
  return join(flagsOf(option), ", ") + (placeholder.empty() ? "" : " " + placeholder);
}

std::string_view defaultOf(const Option& option) {
  return option.defaults == "false" ? "" : option.defaults;
}

std::string headingOf(const Option& option) {
  std::string heading = synopsisOf(option);
  if (!defaultOf(option).empty()) heading += fmt::format("  (default: {})", defaultOf(option));
  if (!option.bare.empty()) heading += fmt::format("  (alone: {})", option.bare);
  return heading;
}

std::vector<UnusedOptions> unusedOptionsOf(unsigned commands) {
  const std::vector<const Option*> options = optionsOf(commands);
  const auto isUsedByNone = [&](std::string_view name) {
    return std::ranges::none_of(options, [&](const Option* one) { return one->name() == name && isInUse(*one); });
  };
  std::vector<UnusedOptions> lists;
  for (const auto& [trait, title] : {std::pair{kNoEffect, "Accepted for Marian's sake, without effect"},
                                     {kRefused, "Not implemented: refused unless at their defaults"}}) {
    std::vector<std::string> names;
    for (const Option* option : options) {
      if (option->is(trait) && isUsedByNone(option->name()) && std::ranges::count(names, option->name()) == 0)
        names.emplace_back(option->name());
    }
    if (!names.empty()) lists.push_back({title, names});
  }
  return lists;
}

}  // namespace verso::cli
