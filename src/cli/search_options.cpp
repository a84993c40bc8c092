#include "cli/search_options.h"

#include <filesystem>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "search/shortlist.h"

namespace verso::cli {

namespace {

constexpr int kMaxBeamSize = 1000;
constexpr size_t kDumpPrefix = 4;  ///< Its place among the values of `shortlist`.

/// Reads the values of a list option whose places have different meanings.
struct Places {
  const Values& values;
  std::string mention;

  double number(size_t place, const char* name, double fallback, double least, double most) const {
    if (place >= values.size()) return fallback;
    const std::optional<double> value = parseNumber(values[place]);
    require<UsageError>(value && *value >= least && *value <= most, "{}: {} is '{:.80}', but should be from {} to {}",
                        mention, name, values[place], least, most);
    return *value;
  }

  int count(size_t place, const char* name, int fallback, int least) const {
    const double value = number(place, name, fallback, least, kMaxVocabulary);
    require<UsageError>(value == static_cast<int>(value), "{}: {} is {}, but should be whole", mention, name, value);
    return static_cast<int>(value);
  }
};

ShortlistSettings shortlistSettings(const Places& places) {
  const Values& values = places.values;
  require<UsageError>(!values.empty() && values.size() <= kDumpPrefix + 1,
                      "{} takes a file, and then at most first, best, threshold and a prefix to dump to",
                      places.mention);
  ShortlistSettings settings{values[0]};
  if (Shortlist::isBinary(settings.path)) {
    settings.verifiesChecksum = values.size() < 2 || (values[1] != "0" && lowerCase(values[1]) != "false");
    return settings;
  }
  requireReadable(settings.path);
  settings.first = places.count(1, "first", settings.first, 0);
  settings.best = places.count(2, "best", settings.best, 0);
  settings.threshold = places.number(3, "the threshold", settings.threshold, -1000, 1);
  return settings;
}

Shortlist openShortlist(const Places& places, const Vocabulary& source, const Vocabulary& target) {
  Shortlist shortlist(shortlistSettings(places), source, target);
  if (places.values.size() > kDumpPrefix) shortlist.dump(places.values[kDumpPrefix], source, target);
  return shortlist;
}

}  // namespace

SearchSettings searchSettings(const Config& config) {
  require<UsageError>(config.integer("beam-size") <= kMaxBeamSize, "{} is {}, but should be at most {}",
                      config.mention("beam-size"), config.integer("beam-size"), kMaxBeamSize);
  return {.beamSize = config.integer("beam-size"),
          .lengthExponent = config.number("normalize"),
          .wordPenalty = config.number("word-penalty"),
          .maxLengthFactor = config.number("max-length-factor"),
          .allowUnknown = config.flag("allow-unk"),
          .allowControlBytes = config.command() == kDecode && config.flag("allow-special")};
}

CostType costTypeNamed(const std::string& name) {
  static const std::map<std::string, CostType> kTypes{{"ce-sum", CostType::Sum},
                                                      {"ce-mean", CostType::MeanPerSentence},
                                                      {"cross-entropy", CostType::MeanPerSentence},
                                                      {"ce-mean-words", CostType::MeanPerWord},
                                                      {"perplexity", CostType::Perplexity}};
  return kTypes.at(name);
}

void convertShortlist(const Values& shortlist, const Values& vocabularies, const std::string& output) {
  require<UsageError>(vocabularies.size() == 2, "--vocabs needs the source's and the target's, but got {} files",
                      vocabularies.size());
  require<UsageError>(!shortlist.empty() && !output.empty(),
                      "--shortlist needs a file to read, and --dump one to write");
  for (const std::string& input : {shortlist[0], vocabularies[0], vocabularies[1]}) {
    std::error_code missing;
    require<UsageError>(!std::filesystem::equivalent(input, output, missing),
                        "--dump would overwrite {}; name another file", input);
  }
  requireWritable(output);
  const auto source = loadVocabulary(vocabularies[0]);
  const auto target = loadVocabulary(vocabularies[1]);
  replaceFile(output, openShortlist({shortlist, "--shortlist"}, *source, *target).toBinary());
}

}  // namespace verso::cli
