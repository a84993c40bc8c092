#include "cli/command_line.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "cli/aliases.h"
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

/// One or two dashes and then a letter, so that - and -4000 are values.
bool looksLikeFlag(std::string_view word) {
  const size_t dashes = word.find_first_not_of('-');
  return (dashes == 1 || dashes == 2) &&
         (std::isalpha(static_cast<unsigned char>(word[dashes])) != 0 || word[dashes] == '_');
}

struct Flag {
  const Option* option = nullptr;       ///< Null if the word names none.
  std::optional<std::string> attached;  ///< The value in --key=value or -kvalue.
};

Flag flagIn(const std::string& word, const std::vector<const Option*>& options) {
  if (!looksLikeFlag(word)) return {};
  const bool isLong = word.starts_with("--");
  const size_t end = isLong ? std::min(word.find('='), word.size()) : 2;
  for (const Option* option : options) {
    if (isLong ? option->name() != word.substr(2, end - 2) : !option->names.ends_with(std::string{',', word[1]}))
      continue;
    if (end == word.size()) return {option};
    return {option, word.substr(word[end] == '=' ? end + 1 : end)};
  }
  return {};
}

/// The options that the words themselves set.
Config parseFlags(Trait command, const std::vector<std::string>& words) {
  const std::vector<const Option*> options = optionsOf(command);
  std::map<const Option*, Values> given;
  for (auto next = words.begin(); next != words.end();) {
    const std::string& word = *next++;
    const Flag flag = flagIn(word, options);
    if (flag.option == nullptr && looksLikeFlag(word) && word.starts_with("--"))
      refuseUnknownOption(word.substr(2, word.find('=') - 2), command, "");
    require<UsageError>(flag.option != nullptr,
                        "'{:.80}' is not an option, nor a value of the one before it; --help lists the options", word);
    const Option& option = *flag.option;

    // A value that must come may start with dashes, as that of --sentencepiece-options does.
    const bool needsValue = !option.is(kList) && bareValueOf(option).empty();
    Values values;
    if (flag.attached) values.push_back(*flag.attached);
    while (next != words.end() && (option.is(kList) || values.empty()) &&
           (needsValue ? flagIn(*next, options).option == nullptr : !looksLikeFlag(*next))) {
      values.push_back(*next++);
    }
    if (values.empty()) {
      require<UsageError>(!bareValueOf(option).empty(), "--{} needs a value", option.name());
      values = valuesFrom(option, bareValueOf(option));
    }
    if (option.is(kList) && values == Values{"[]"}) values.clear();

    Values& all = given[&option];
    if (option.is(kList) || all != values) all.insert(all.end(), values.begin(), values.end());
  }

  Config config(command);
  for (const Option* option : options) {
    if (given.contains(option)) config.set(std::string(option->name()), given[option], "");
  }
  return config;
}

std::string_view placeholderOf(Kind kind) {
  switch (kind) {
    case Kind::Flag:
      return "";
    case Kind::Integer:
    case Kind::Count:
    case Kind::Positive:
    case Kind::Seed:
      return " N";
    case Kind::Number:
    case Kind::Magnitude:
    case Kind::Fraction:
      return " X";
    case Kind::Path:
      return " FILE";
    case Kind::PathOrColumn:
      return " FILE|COLUMN";
    case Kind::Options:
      return " {OPTIONS}";
    case Kind::Amount:
    case Kind::Period:
      return " AMOUNT";
    case Kind::Text:
      break;
  }
  return " TEXT";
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
  std::string head = flagsOf(option);
  head += option.choices.empty()
              ? std::string(placeholderOf(option.kind))
              : fmt::format(" {}", option.choices.substr(0, option.choices.find_last_not_of('|') + 1));
  if (option.is(kList)) head += " ...";
  if (!option.defaults.empty() && option.defaults != "false") head += fmt::format("  (default: {})", option.defaults);
  if (!option.bare.empty()) head += fmt::format("  (alone: {})", option.bare);
  return fmt::format("  {}\n{}", head, wrapped(std::string(option.help), 6));
}

}  // namespace

Config parseCommandLine(Trait command, const std::vector<std::string>& words) {
  Config flags = parseFlags(command, words);
  if (flags.find("config") == nullptr) return flags;
  Config config = withConfigFiles(flags);
  const std::string& dump = config.text("dump-config");
  if (dump != "full" && dump != "minimal") expandAliases(config, flags);

  if (command != kTrain || flags.isSet("config") || flags.flag("no-reload")) return config;
  const std::string savedPath = config.text("model") + ".yml";
  if (!fileExists(savedPath)) return config;
  Config saved = readSavedConfig(savedPath);
  saved.set("model", config.list("model"), "");  // The run may have been moved since that file was written.
  saved.overlay(config);
  return saved;
}

std::string dumpOptions(const Config& config, bool all) {
  std::string text;
  for (const Topic& topic : topics()) {
    std::string dumped;
    for (const Option& option : topic.options) {
      if (!option.is(config.command()) || option.name() == "config" || option.name() == "dump-config") continue;
      if (all || config.isSet(option.name()))
        dumped += config.toYaml([&](const Option& one) { return &one == &option; });
    }
    if (!dumped.empty()) text += fmt::format("# {}\n{}", topic.title, dumped);
  }
  return text;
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
