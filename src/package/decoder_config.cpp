#include "package/decoder_config.h"

#include <algorithm>
#include <map>

#include "common/staged_file.h"
#include "common/text.h"
#include "package/model_spec.h"

namespace verso {

namespace fs = std::filesystem;

std::optional<DecoderConfig> DecoderConfig::of(const RunFiles& model) {
  const std::string path = (isRegularFile(model.decoderConfig()) ? model : model.run()).decoderConfig();
  if (!isRegularFile(path)) return std::nullopt;
  std::vector<YamlEntry> entries = readYamlMap(path);
  const Values models = valuesOf(entries, "models");
  DecoderConfig config{.model = models.empty() ? "" : models.front(),
                       .vocabularies = valuesOf(entries, "vocabs"),
                       .relativePaths = lowerCase(join(valuesOf(entries, "relative-paths"), "")) == "true"};
  std::erase_if(entries, [](const YamlEntry& entry) {
    constexpr std::array kBatchOptions{"mini-batch", "maxi-batch", "maxi-batch-sort"};
    return std::ranges::count(kSearchOptions, entry.key) + std::ranges::count(kBatchOptions, entry.key) == 0;
  });
  config.search = std::move(entries);
  return config;
}

std::string DecoderConfig::toYaml() const {
  std::vector<YamlEntry> entries = search;
  std::erase_if(entries, [](const YamlEntry& entry) { return !entry.values; });
  entries.push_back({.key = "models", .values = Values{model}, .isList = true});
  entries.push_back({.key = "vocabs", .values = vocabularies, .isList = true});
  entries.push_back({"relative-paths", Values{relativePaths ? "true" : "false"}});
  std::sort(entries.begin(), entries.end(), [](const YamlEntry& a, const YamlEntry& b) { return a.key < b.key; });
  return blockMapOf(entries);
}

Values DecoderConfig::vocabulariesBeside(const RunFiles& files) const {
  const auto liesBeside = [&](const std::string& path) {
    return isRegularFile(path) && isWithin(path, files.folder());
  };
  Values found;
  std::map<std::string, fs::path> sources;  // Two vocabularies of one name must not both become the same file.
  for (const std::string& recorded : vocabularies) {
    std::string path = movedWith(recorded, folderOf(model), files.folder()).value_or("");
    // A file that merely has the same name may be another model's, which shows if the original is still there.
    for (const int attempt : {1, 0}) {
      const std::string copy = files.run().vocabulary(fileNameOf(recorded), attempt);
      if (!liesBeside(path) && liesBeside(copy) && (!isRegularFile(recorded) || haveSameContent(recorded, copy)))
        path = copy;
    }
    const fs::path source = fs::path(recorded).lexically_normal();
    found.push_back(liesBeside(path) && sources.emplace(path, source).first->second == source ? path : "");
  }
  return found;
}

Values vocabulariesOf(const RunFiles& model) {
  const std::optional<DecoderConfig> config = DecoderConfig::of(model);
  const Values found = config ? config->vocabulariesBeside(model) : Values{};
  return std::count(found.begin(), found.end(), "") == 0 ? found : Values{};
}

}  // namespace verso
