#include "config/resolve.h"

#include <array>

#include "common/listing.h"
#include "common/log.h"
#include "common/text_files.h"
#include "config/config_file.h"
#include "config/path_values.h"
#include "config/presets.h"
#include "config/saved_options.h"
#include "package/best_model.h"

namespace verso {
namespace {

/// For training, a folder stands for the run in it, or for a new one.
std::string runAt(const std::string& path) {
  if (!isFolder(path) && !path.ends_with('/')) return path;
  return runIn(path).value_or(RunFiles::defaultIn(path)).model();
}

Config withModelsOfFolders(const Config& config) {
  const Config located = withPaths(
      config, [](const std::string& path, const Option& option) { return option.is(kRunPath) ? runAt(path) : path; });
  // A run that goes on needs no pretrained model, whose folder may hold this very run by now.
  const bool readsModels =
      located.command() != kTrain || !located.isSet("pretrained-model") || !startOf(located).continuesModel();
  return withPaths(located, [&](const std::string& path, const Option& option) {
    return readsModels && option.is(kModelPath) && !option.is(kWritten) ? modelAt(path) : path;
  });
}

Config withSavedOptions(const Config& config) {
  const RunFiles run(config.text("model"));
  const bool hasFiles = config.isSet("config");
  if (config.flag("no-reload")) return config;
  if (!isRegularFile(run.options())) {
    if (!hasFiles && startOf(config).hasCheckpoint())
      log::warn("{} is missing, so the run goes on with only the options that are given", run.options());
    return config;
  }
  if (!startOf(config).hasCheckpoint()) {
    if (!hasFiles) {
      log::warn("{} is ignored, since there is no checkpoint beside it; add -c {} to use it", run.options(),
                shellWord(run.options()));
    }
    return config;
  }
  const auto isPreset = [&](const Option& option) { return config.isFromPreset(option.name()); };
  const auto isOpen = [&](const Option& option) { return isPreset(option) || !config.isSet(option.name()); };
  // A plan may have chosen any option.
  if (hasFiles && !isAutomatic(config))
    return config.entries(isPreset).empty() ? config : savedOptionsOf(run, isPreset).over(config);
  log::info("[config] Options that are not given come from {}", run.options());
  return savedOptionsOf(run, isOpen).over(config);
}

/// The options of recurrent models, and those of a model that exists, say which model is meant. Standard input cannot
/// be read ahead for a plan.
bool leavesModelOpen(const Config& config) {
  const Values& files = config.list("train-sets");
  if (files.empty() || std::ranges::any_of(files, LineReader::isStandardInput)) return false;
  const auto isSet = [&](std::string_view name) { return config.isSet(name); };
  constexpr std::array kDeciding{"type", "task", "config", "best-deep"};
  return std::ranges::none_of(kDeciding, isSet) && std::ranges::none_of(recurrentOptions(), isSet, &Option::name) &&
         startOf(config).kind == RunStart::Kind::Fresh;
}

Config withKeptOptions(const Config& config) {
  const RunFiles run(config.text("model"));
  if (!fileExists(run.state())) return config;
  const RunStart start = startOf(config);
  return start.hasCheckpoint() ? config.over(keptOptionsOf(run, start)) : config;
}

}  // namespace

Config resolveOptions(const Config& flags, bool keepsMarianModel) {
  if (flags.find("config") == nullptr) return withModelsOfFolders(flags);
  Config given = withModelsOfFolders(withConfigFiles(flags));
  if (given.command() == kTrain && !keepsMarianModel && leavesModelOpen(given))
    given = given.with("task", {"auto"}, "");
  const std::string& dump = given.text("dump-config");
  const Config config = dump == "full" || dump == "minimal" ? given : withPresets(given, flags);
  return config.command() == kTrain ? withKeptOptions(withSavedOptions(config)) : config;
}

RunStart startOf(const Config& config) {
  return RunStart::decide(RunFiles(config.text("model")), !config.flag("no-reload"), config.text("pretrained-model"));
}

Config withFallback(const Config& config, int64_t number, bool hasSaved) {
  const Config all =
      number == 0 ? config : readOptions(kTrain, config.list("custom-fallbacks").at(number - 1)).over(config);
  return all.only(
      [&](const Option& option) { return !hasSaved || !option.is(kOneOff) || option.name() == "relative-paths"; });
}

}  // namespace verso
