#include "config/saved_options.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "common/error.h"
#include "common/listing.h"
#include "common/log.h"
#include "config/config_file.h"
#include "config/path_values.h"
#include "config/presets.h"
#include "package/checkpoint_format.h"
#include "package/decoder_config.h"
#include "package/model_spec.h"

namespace verso {
namespace {

bool isAtDefault(const Config& config, const Option& option) {
  return config.list(option.name()) == valuesFrom(option, option.defaults);
}

/// Marian saves these options, and an inherited no-reload would start over on top of the checkpoint.
Config withoutOneOffs(const Config& saved) {
  return saved.only([](const Option& option) { return !option.is(kOneOff); });
}

/// Points the options at the run's files where they are today. A file to read stays where it was, unless it has moved
/// along.
Config followingMove(const Config& saved, const RunFiles& run) {
  const std::filesystem::path oldFolder = folderOf(saved.text("model"));
  const auto follow = [&](const std::string& path, const Option& option) {
    const std::optional<std::string> moved = movedWith(path, oldFolder, run.folder());
    return moved && (option.is(kWritten) || fileExists(*moved)) ? *moved : path;
  };
  return (saved.text("model") == run.model() ? saved : withPaths(saved, follow)).with("model", {run.model()}, "");
}

/// The run's copies of the vocabularies count, whatever has become of their originals.
Config withOwnVocabularies(const Config& saved, const RunFiles& run) {
  const Values own = vocabulariesOf(run);
  return own.empty() ? saved : saved.with("vocabs", own, saved.origin("vocabs"));
}

bool leadsOutside(const Config& config, const Option& option, const RunFiles& run) {
  if (!option.is(kWritten) || isAtDefault(config, option)) return false;
  return !isWithin(config.text(option.name()), run.folder());
}

/// Dropping a command would change how the run is judged, so the user has to decide.
void refuseCommands(const Config& saved, const RunFiles& run) {
  for (const Option* option : optionsOf(kTrain)) {
    require<UsageError>(!option->is(kCommand) || isAtDefault(saved, *option),
                        "{} is not taken from saved options, since it runs a command; if you trust the file, add -c {}",
                        saved.mention(option->name()), shellWord(run.options()));
  }
  for (const std::string& flowMap : saved.list("custom-fallbacks")) {
    const Config fallback = readOptions(kTrain, flowMap);
    for (const Option* option : optionsOf(kTrain)) {
      const bool reachesOut =
          option->is(kCommand | kWritten) || option->name() == "model" || option->name() == "vocabs";
      require<UsageError>(!reachesOut || !fallback.isSet(option->name()),
                          "{} sets {}, which is not taken from saved options; if you trust the file, add -c {}",
                          saved.mention("custom-fallbacks"), option->name(), shellWord(run.options()));
    }
  }
}

Config namedRunOptions(const Config& file, const RunFiles& run) {
  for (const Option* option : optionsOf(kTrain)) {
    if (option->is(kOneOff) && !isAtDefault(file, *option))
      log::warn("{} is not inherited from an earlier run; give it as a flag if you mean it",
                file.mention(option->name()));
  }
  const std::string& model = file.text("model");
  const bool hasMoved = file.isSet("model") && fileNameOf(model) == fileNameOf(run.model()) &&
                        realPath(model) != realPath(run.model()) &&
                        (fileExists(run.state()) || fileExists(run.model()));
  return hasMoved ? followingMove(withoutOneOffs(file), run) : withoutOneOffs(file);
}

/// A file that has been edited to name other models stays as it is.
Config namedDecoderConfig(const Config& file, const RunFiles& model) {
  const Values& named = file.list("models");
  const bool hasMoved = !file.flag("relative-paths") && named.size() == 1 && fileExists(model.model()) &&
                        fileNameOf(named[0]) == fileNameOf(model.model()) &&
                        realPath(named[0]) != realPath(model.model());
  if (!hasMoved) return file;
  const Config moved = file.with("models", {model.model()}, file.origin("models"));
  const Values own = vocabulariesOf(model);
  return own.empty() ? moved : moved.with("vocabs", own, file.origin("vocabs"));
}

Values savedVocabularies(const RunFiles& model, const std::optional<DecoderConfig>& saved) {
  require<UsageError>(saved.has_value(), "there is no {} to name the vocabularies; give them with --vocabs",
                      model.decoderConfig());
  require<UsageError>(!saved->vocabularies.empty(), "{} names no vocabularies; give them with --vocabs",
                      model.decoderConfig());
  Values found = saved->vocabulariesBeside(model);
  for (size_t side = 0; side < found.size(); ++side) {
    require<UsageError>(!found[side].empty(),
                        "the vocabulary of {}, {:.200}, is not in the model's folder; name it with --vocabs",
                        model.model(), printable(saved->vocabularies[side]));
  }
  return found;
}

/// For a command that can do without the file.
std::optional<DecoderConfig> decoderConfigIfSound(const RunFiles& model) {
  try {
    std::optional<DecoderConfig> saved = DecoderConfig::of(model);
    if (saved) std::ignore = Config(kDecode, saved->search);
    return saved;
  } catch (const Exception& damage) {
    log::warn("{}; the file is ignored", damage.what());
    return std::nullopt;
  }
}

/// For a model that has no fingerprints of its vocabularies, whose names are then all that is known of them.
void refuseSwappedVocabularies(const Config& config, const DecoderConfig& saved, const RunFiles& model) {
  const Values& given = config.list("vocabs");
  const Values& own = saved.vocabularies;
  if (given.size() != 2 || own.size() != 2 || fileNameOf(own[0]) == fileNameOf(own[1])) return;
  require<UsageError>(fileNameOf(given[0]) != fileNameOf(own[1]) || fileNameOf(given[1]) != fileNameOf(own[0]),
                      "{} has the target's vocabulary first, going by {}; swap the two", config.mention("vocabs"),
                      model.decoderConfig());
}

/// A stored max-length-extra was chosen for the factor beside it, so it does not go with another.
Config overSearch(const Config& config, const std::vector<YamlEntry>& search) {
  const Config stored(kDecode, search);
  const char* const kFactor = "max-length-factor";
  const bool hasOtherFactor = config.isSet(kFactor) && config.number(kFactor) != stored.number(kFactor);
  return config.over(hasOtherFactor ? stored.without("max-length-extra") : stored);
}

}  // namespace

std::string savedOptionsText(const Config& config) {
  return blockMapOf(config.entries([](const Option& option) { return !option.is(kOneOff); }));
}

Config savedOptionsOf(const RunFiles& run, const std::function<bool(const Option&)>& wanted) {
  const Config file = withPresets(withoutOneOffs(readConfigFile(kTrain, run.options())), Config(kTrain));
  const Config saved = withOwnVocabularies(followingMove(file, run), run).only(wanted);
  refuseCommands(saved, run);
  return saved.only([&](const Option& option) {
    if (!leadsOutside(saved, option, run)) return true;
    log::warn("{} is ignored, since {:.200} is outside the run's folder; give it as a flag if you mean it",
              saved.mention(option.name()), printable(saved.text(option.name())));
    return false;
  });
}

Config asNamedByUser(const Config& file, const std::string& path) {
  const std::optional<RunFiles> owner = RunFiles::modelOf(path);
  if (owner && file.command() == kTrain && path == owner->options()) return namedRunOptions(file, *owner);
  if (owner && file.command() == kDecode && path == owner->decoderConfig()) return namedDecoderConfig(file, *owner);
  return file;
}

Config keptOptionsOf(const RunFiles& run, const RunStart& start) {
  static const std::set<std::string> kKept{"max-length-extra", "max-length-factor", "norm-gradient", "normalize",
                                           "split-length"};
  std::vector<YamlEntry> entries = StoredModel(TensorFile(start.file)).search;
  // Marian and the first release store no search, and had these defaults.
  if (entries.empty())
    entries = {{"norm-gradient", Values{"marian"}, start.file}, {"normalize", Values{"0"}, start.file}};
  const auto isOther = [](const YamlEntry& entry) { return !kKept.contains(entry.key); };
  std::erase_if(entries, isOther);
  if (!isRegularFile(run.options())) return Config(kTrain, entries);
  try {
    std::vector<YamlEntry> saved = readYamlMap(run.options());
    std::erase_if(saved, isOther);
    return Config(kTrain, saved).over(Config(kTrain, entries));
  } catch (const Exception& damage) {
    log::warn("{}; the file is ignored", damage.what());
    return Config(kTrain, entries);
  }
}

Config withDecoderConfig(const Config& config, std::string_view option) {
  if (config.list(option).empty()) return config;
  const RunFiles model(config.list(option).front());
  const bool namesVocabularies = !config.list("vocabs").empty();
  if (!namesVocabularies) requireReadable(model.model());
  const std::optional<DecoderConfig> saved = namesVocabularies ? decoderConfigIfSound(model) : DecoderConfig::of(model);
  Config whole =
      namesVocabularies ? config : config.with("vocabs", savedVocabularies(model, saved), model.decoderConfig());
  // What is wrong with a file that is no model is said when it is loaded.
  if (!RunFiles::isModelName(model.model()) || !holdsTensors(model.model())) return whole;

  const StoredModel stored{TensorFile(model.model())};
  if (namesVocabularies && saved && stored.vocabularies.empty()) refuseSwappedVocabularies(config, *saved, model);
  if (config.command() != kDecode) return whole;
  std::vector<YamlEntry> beside = saved ? saved->search : std::vector<YamlEntry>();
  // Marian and the first release wrote their default here, which nobody chose and which loses translations.
  std::erase_if(beside, [&](const YamlEntry& entry) {
    return stored.search.empty() && entry.key == "normalize" && entry.values == Values{"0"};
  });
  return overSearch(overSearch(whole, beside), stored.search);
}

}  // namespace verso
