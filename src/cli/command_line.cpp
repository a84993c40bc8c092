#include "cli/command_line.h"

#include <CLI/CLI.hpp>

#include "cli/config_file.h"
#include "common/error.h"
#include "common/files.h"
#include "common/text.h"

namespace verso::cli {
namespace {

constexpr size_t kHelpColumns = 100;

std::string flagsOf(const Option& option) {
  const size_t comma = option.names.find(',');
  return fmt::format("--{}{}", option.name(),
                     comma == std::string_view::npos ? "" : fmt::format(", -{}", option.names.substr(comma + 1)));
}

std::string_view bareValueOf(const Option& option) {
  return option.kind == Kind::Flag ? "true" : option.bare;
}

/// The options that the words themselves set.
Config parseFlags(Trait command, std::vector<std::string> words) {
  // CLI11 splits the words among the options. What their values may be is for the table to say.
  const std::string kNoValue = "\x01";
  const std::string kEmptyList = "\x02";  // Its own spelling of this differs between releases.
  std::replace(words.begin(), words.end(), std::string("[]"), kEmptyList);
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::vector<std::pair<const Option*, CLI::Option*>> flags;
  for (const Option* option : optionsOf(command)) {
    CLI::Option* flag =
        app.add_option(flagsOf(*option))->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->default_str(kNoValue);
    flag->expected(0, option->is(kList) ? CLI::detail::expected_max_vector_size : 1)
        ->allow_extra_args(option->is(kList));
    flags.emplace_back(option, flag);
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& failure) {
    throw UsageError("{}", failure.what());
  }
  for (const std::string& stray : app.remaining()) {
    if (stray.starts_with("--")) refuseUnknownOption(stray.substr(2, stray.find('=') - 2), command, "");
    throw UsageError("'{}' is not an option, nor a value of the one before it; --help lists the options", stray);
  }

  Config config(command);
  for (const auto& [option, flag] : flags) {
    Values values = flag->results();
    if (values.empty()) continue;
    std::erase(values, kEmptyList);
    if (std::erase(values, kNoValue) > 0) {
      require<UsageError>(!bareValueOf(*option).empty(), "--{} needs a value", option->name());
      for (std::string& bare : valuesFrom(*option, bareValueOf(*option))) values.push_back(std::move(bare));
    }
    config.set(std::string(option->name()), values, "");
  }
  return config;
}

std::string wrapped(const std::string& text, size_t indent) {
  std::string lines;
  std::string line;
  for (const std::string_view word : splitAt(text, " ")) {
    if (!line.empty() && indent + line.size() + word.size() >= kHelpColumns) {
      lines += fmt::format("{:{}}{}\n", "", indent, std::exchange(line, ""));
    }
    line.append(line.empty() ? "" : " ").append(word);
  }
  return lines + fmt::format("{:{}}{}\n", "", indent, line);
}

std::string describe(const Option& option) {
  constexpr const char* kPlaceholders[] = {"",   " N", " N",    " N",    " N",      " X",
                                           " X", " X", " TEXT", " FILE", " AMOUNT", " AMOUNT"};
  std::string head = flagsOf(option);
  head += option.choices.empty()
              ? kPlaceholders[static_cast<int>(option.kind)]
              : fmt::format(" {}", option.choices.substr(0, option.choices.find_last_not_of('|') + 1));
  if (option.is(kList)) head += " ...";
  if (!option.defaults.empty() && option.defaults != "false") head += fmt::format("  (default: {})", option.defaults);
  if (!option.bare.empty()) head += fmt::format("  (alone: {})", option.bare);
  return fmt::format("  {}\n{}", head, wrapped(std::string(option.help), 6));
}

}  // namespace

Config parseCommandLine(Trait command, const std::vector<std::string>& words) {
  Config flags = parseFlags(command, words);
  if (command == kVocab) return flags;

  Values files = flags.list("config");
  if (command == kTrain && files.empty() && !flags.flag("no-reload") && fileExists(flags.text("model") + ".yml")) {
    files = {flags.text("model") + ".yml"};
    flags.set("model", flags.list("model"), "");  // The run may have been moved since that file was written.
  }
  Config config(command);
  for (const std::string& path : files) applyConfigFile(config, path);
  config.overlay(flags);
  return config;
}

std::string describeOptions(Trait command) {
  std::string text;
  for (const Topic& topic : topics()) {
    std::string described;
    for (const Option& option : topic.options) {
      if (option.is(command) && !option.is(kNoEffect | kRefused)) described += describe(option);
    }
    if (!described.empty()) text += fmt::format("\n{}:\n{}", topic.title, described);
  }
  for (const auto& [trait, title] : {std::pair{kNoEffect, "Accepted for Marian's sake, without effect"},
                                     {kRefused, "Not implemented: refused unless at their defaults"}}) {
    Values names;
    for (const Option* option : optionsOf(command)) {
      if (option->is(trait)) names.emplace_back(option->name());
    }
    if (!names.empty()) text += fmt::format("\n{}:\n{}", title, wrapped(join(names, ", "), 2));
  }
  return text;
}

}  // namespace verso::cli
