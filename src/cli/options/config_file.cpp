#include "cli/options/config_file.h"

#include <set>

#include "cli/options/aliases.h"
#include "cli/options/path_values.h"
#include "common/error.h"
#include "common/log.h"

namespace verso::cli {
namespace {

/// The options that one file sets, with its paths as they are written.
Config readConfigFile(Trait command, const std::string& path) {
  // Marian writes these into its own files; `config` inside a file is not followed.
  static const std::set<std::string> kNotOptions{"version", "special-vocab", "num-devices", "config"};
  Config config(command);
  for (const YamlEntry& entry : readYamlMap(path)) {
    if (kNotOptions.contains(entry.key)) continue;
    apply(config, entry);
    if (entry.key == "exponential-smoothing" && config.text(entry.key) == "1" && !parseNumber(entry.values->at(0))) {
      log::warn("{} is true, which as in Marian is a rate of 1 and averages nothing; write 0.0001 to average",
                config.mention(entry.key));
    }
  }
  return config;
}

/// Marian saves them, and an inherited no-reload would start over on top of the checkpoint.
void dropOneOffs(Config& saved, bool warns) {
  for (const Option* option : optionsOf(kTrain)) {
    if (!option->is(kOneOff)) continue;
    if (warns && saved.list(option->name()) != valuesFrom(*option, option->defaults))
      log::warn("{} is not inherited from an earlier run; give it as a flag if you mean it",
                saved.mention(option->name()));
    saved.reset(option->name());
  }
}

}  // namespace

void apply(Config& config, const YamlEntry& entry) {
  const Option* option = config.find(entry.key);
  require<UsageError>(option == nullptr || (entry.values && (!entry.holdsMaps || option->kind == Kind::Options)),
                      "{} needs a value, or a list of values", mention(entry.key, entry.origin));
  config.set(entry.key, entry.values.value_or(Values{}), entry.origin);
}

Config withConfigFiles(const Config& flags) {
  const char* const kVariables = "interpolate-env-vars";
  std::vector<std::pair<std::string, Config>> files;
  bool usesVariables = flags.flag(kVariables);
  for (std::string path : flags.list("config")) {
    if (flags.flag(kVariables)) path = withVariables(path, "--config");
    Config file = readConfigFile(flags.command(), path);
    if (flags.command() == kTrain && (path.ends_with(".npz.yml") || path.ends_with(".bin.yml")))
      dropOneOffs(file, true);
    if (file.isSet(kVariables) && !flags.isSet(kVariables)) usesVariables = file.flag(kVariables);
    files.emplace_back(path, std::move(file));
  }

  // Variables come first, since they can make a path absolute.
  Config config(flags.command());
  for (auto& [path, file] : files) {
    if (usesVariables) replaceVariables(file);
    if (file.flag("relative-paths")) startPathsFrom(file, path);
    file.reset("relative-paths");
    config.overlay(file);
  }
  Config typed = flags;
  if (usesVariables) replaceVariables(typed);
  config.overlay(typed);
  return config;
}

Config readSavedConfig(const std::string& path) {
  Config saved = readConfigFile(kTrain, path);
  dropOneOffs(saved, false);
  expandAliases(saved, Config(kTrain));
  return saved;
}

Config withOptions(const Config& config, const std::string& flowMap) {
  Config options(config.command());
  for (YamlEntry& entry : parseYamlMap(flowMap, flowMap)) {
    entry.origin = flowMap;
    apply(options, entry);
  }
  expandAliases(options, Config(config.command()));
  Config result = config;
  result.overlay(options);
  return result;
}

}  // namespace verso::cli
