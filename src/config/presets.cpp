#include "config/presets.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "config/path_values.h"
#include "config/settings/model_type.h"

namespace verso {
namespace {

constexpr const char* kFloat32Fallback = "{fp16: false, precision: [float32, float32], cost-scaling: []}";

bool holds(const Values& values, std::string_view value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

/// One of the files in configs/presets. Its paths start from the model's folder.
Config presetNamed(std::string_view name, const std::string& origin, const std::string& model) {
  static const std::map<std::string_view, const char*> kTexts{
#include "preset_texts.inc"
  };
  std::vector<YamlEntry> entries = parseYamlMap(kTexts.at(name), origin);
  for (YamlEntry& entry : entries) entry.origin = origin;
  const auto besideModel = [&](const std::string& path, const Option& /*option*/) { return folderOf(model) / path; };
  return withPaths(Config(kTrain, entries), besideModel).asPreset();
}

/// Where two presets set the same option, a typed one wins, and then the one that comes first in the option table.
Config presetsOf(const Config& config, const Config& flags) {
  const std::string& model = config.text("model");
  Config tasks(kTrain);
  for (const std::string_view name : splitAt(config.find("task")->choices, "|")) {
    if (holds(config.list("task"), name))
      tasks = tasks.over(presetNamed(name, fmt::format("{} {}", config.mention("task"), name), model));
  }
  if (!config.flag("best-deep")) return tasks;
  const Config deep = presetNamed("best-deep", config.mention("best-deep") + " true", model);
  return flags.isSet("task") && !flags.isSet("best-deep") ? tasks.over(deep) : deep.over(tasks);
}

/// One file of text makes a language model, and three make a model with two sources.
Config withTypeOfFiles(const Config& presets, const Config& config) {
  const Values& files = config.list("train-sets");
  if (config.flag("tsv") || config.flag("input-join-fields") || (files.size() != 1 && files.size() != 3) ||
      config.isSet("input-types"))
    return presets;
  return presets.with("type", {files.size() == 1 ? "lm-transformer" : "multi-transformer"}, presets.origin("type"));
}

/// The presets are written for one source and a target. This fits them to another type.
Config fittedToType(const Config& presets, const Config& config) {
  if (isAutomatic(config)) return withTypeOfFiles(presets, config).asPreset();
  if (!presets.isSet("vocabs") || !config.isSet("type")) return presets;
  const size_t sides = sideCount(config);
  Config fitted = presets.with("vocabs", Values(sides, presets.text("vocabs")), presets.origin("vocabs"));
  // A language model has no translations to measure.
  if (sides == 1) fitted = fitted.with("valid-metrics", {"ce-mean-words"}, presets.origin("valid-metrics"));
  return fitted.asPreset();
}

/// The options that the switches stand for.
Config switchesOf(const Config& config, const Config& flags) {
  std::vector<YamlEntry> entries;
  if (config.flag("no-shuffle") && !(flags.isSet("no-shuffle") ? flags : config).isSet("shuffle"))
    entries.push_back({"shuffle", Values{"none"}, config.mention("no-shuffle")});
  if (Values fallbacks = config.list("custom-fallbacks");
      config.flag("fp16-fallback-to-fp32") && !holds(fallbacks, kFloat32Fallback)) {
    fallbacks.emplace_back(kFloat32Fallback);
    entries.push_back({"custom-fallbacks", fallbacks, config.mention("fp16-fallback-to-fp32")});
  }
  return Config(kTrain, entries);
}

}  // namespace

Config withPresets(const Config& config, const Config& flags) {
  static const std::set<std::string_view> kAliases{"task", "best-deep", "no-shuffle", "fp16-fallback-to-fp32"};
  if (config.command() != kTrain) return config;
  const bool isAuto = isAutomatic(config);
  require<UsageError>(!isAuto || (config.list("task").size() == 1 && !config.flag("best-deep")),
                      "{} has auto, which cannot go with another preset", config.mention("task"));
  return switchesOf(config, flags)
      .over(config)
      .over(fittedToType(presetsOf(config, flags), config))
      .only([&](const Option& option) {
        return !kAliases.contains(option.name()) || (isAuto && option.name() == "task");
      });
}

bool isAutomatic(const Config& config) {
  return config.command() == kTrain && holds(config.list("task"), "auto");
}

}  // namespace verso
