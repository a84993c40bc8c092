#include "cli/options/command_line.h"

#include <algorithm>
#include <cctype>

#include "cli/model_folder.h"
#include "cli/options/aliases.h"
#include "cli/options/config_file.h"
#include "common/error.h"
#include "common/files.h"

namespace verso::cli {
namespace {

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
    if (isLong ? option->name() != word.substr(2, end - 2) : option->shortName() != word.substr(1, 1)) continue;
    if (end == word.size()) return {option};
    return {option, word.substr(word[end] == '=' ? end + 1 : end)};
  }
  return {};
}

/// The options that the words themselves set.
Config parseFlags(Trait command, const std::vector<std::string>& words) {
  const std::vector<const Option*> options = optionsOf(command);
  const auto positional =
      std::find_if(options.begin(), options.end(), [](const Option* one) { return one->is(kPositional); });
  std::map<const Option*, Values> given;
  for (auto next = words.begin(); next != words.end();) {
    const std::string& word = *next++;
    if (positional != options.end() && !looksLikeFlag(word)) {
      given[*positional].push_back(word);
      continue;
    }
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
    // Beside positional words, a switch takes no value.
    const bool standsAlone = positional != options.end() && option.kind == Kind::Flag;
    while (next != words.end() && !standsAlone && (option.is(kList) || values.empty()) &&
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
  followMove(saved, config.text("model"));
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

}  // namespace verso::cli
