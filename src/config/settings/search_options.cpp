#include "config/settings/search_options.h"

#include <algorithm>
#include <chrono>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "config/settings/model_type.h"
#include "data/survey.h"
#include "search/shortlist.h"

namespace verso {

namespace {

constexpr int kMaxBeamSize = 1000;
constexpr int kMaxLengthExtra = 100000;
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

ShortlistSettings shortlistFrom(const Places& places) {
  const Values& values = places.values;
  require<UsageError>(!values.empty() && values.size() <= kDumpPrefix + 1,
                      "{} takes a file, and then at most first, best, threshold and a prefix to dump to",
                      places.mention);
  ShortlistSettings settings{values[0]};
  // Scripts pass the binary format's false to text tables too, where Marian reads it as 0.
  const bool saysFalse = values.size() > 1 && lowerCase(values[1]) == "false";
  if (Shortlist::isBinary(settings.path)) {
    settings.verifiesChecksum = values.size() < 2 || (values[1] != "0" && !saysFalse);
    return settings;
  }
  requireReadable(settings.path);
  settings.first = saysFalse ? 0 : places.count(1, "first", settings.first, 0);
  settings.best = places.count(2, "best", settings.best, 0);
  settings.threshold = places.number(3, "the threshold", settings.threshold, -1000, 1);
  return settings;
}

OutputSampling samplingOf(const Config& config) {
  using Kind = OutputSampling::Kind;
  const Places places{config.list("output-sampling"), config.mention("output-sampling")};
  const std::string name = places.values.empty() ? "0" : lowerCase(places.values[0]);
  OutputSampling sampling;
  if (name == "full" || name == "1" || name == "true") {
    sampling = {Kind::Full};
  } else if (name == "topk") {
    sampling = {Kind::TopK, static_cast<float>(places.count(1, "k", 10, 1))};
  } else if (name == "nucleus") {
    sampling = {Kind::Nucleus, static_cast<float>(places.number(1, "p", 0.9, 0, 1))};
  } else if (name == "epsilon") {
    sampling = {Kind::Epsilon, static_cast<float>(places.number(1, "epsilon", 0.02, 0, 1))};
  } else if (name == "0" || name == "false") {
    return sampling;
  }
  const size_t temperature = sampling.kind == Kind::Full ? 1 : 2;
  require<UsageError>(
      sampling.kind != Kind::Off && places.values.size() <= temperature + 1,
      "{} is '{:.80}', but should be full, topk K, nucleus P or epsilon E, and then a temperature if any",
      places.mention, join(places.values, " "));
  sampling.temperature = static_cast<float>(places.number(temperature, "the temperature", 1, 1e-6, 1e6));
  return sampling;
}

std::optional<AlignmentFormat> alignmentFormat(const Config& config) {
  const std::string& text = config.text("alignment");
  const double threshold = parseNumber(text).value_or(0);
  if (text.empty()) return std::nullopt;
  if (lowerCase(text) == "soft") return AlignmentFormat{AlignmentFormat::Kind::Soft};
  if (lowerCase(text) == "hard" || threshold == 1) return AlignmentFormat{AlignmentFormat::Kind::Hard};
  require<UsageError>(threshold > 0 && threshold < 1,
                      "{} is '{}', but should be hard, soft or a threshold between 0 and 1",
                      config.mention("alignment"), text);
  return AlignmentFormat{AlignmentFormat::Kind::Threshold, static_cast<float>(threshold)};
}

}  // namespace

SearchSettings searchSettings(const Config& config) {
  for (const auto& [name, most] : {std::pair{"beam-size", kMaxBeamSize}, {"max-length-extra", kMaxLengthExtra}}) {
    require<UsageError>(config.integer(name) <= most, "{} is {}, but should be at most {}", config.mention(name),
                        config.integer(name), most);
  }
  SearchSettings settings{.beamSize = config.integer("beam-size"),
                          .lengthExponent = config.number("normalize"),
                          .wordPenalty = config.number("word-penalty"),
                          .maxLengthFactor = config.number("max-length-factor"),
                          .maxLengthExtra = config.integer("max-length-extra"),
                          .allowUnknown = config.flag("allow-unk")};
  settings.hasSource = sideCount(config) > 1;
  // A model of Marian's has stored no limit, and the length of a prompt says nothing about that of its continuation.
  if (!settings.hasSource && !config.isSet("max-length-factor")) {
    settings.maxLengthFactor = 0;
    if (!config.isSet("max-length-extra")) settings.maxLengthExtra = config.integer("max-length");
  }
  if (config.command() != kDecode) return settings;
  settings.allowControlBytes = config.flag("allow-special");
  settings.forcesPrefix = config.flag("force-decode");
  settings.sampling = samplingOf(config);
  // The softmax cannot change the single best token, so it is left out unless a score is printed.
  const bool needsScores = settings.beamSize > 1 || settings.sampling.kind != OutputSampling::Kind::Off ||
                           config.flag("n-best") || config.flag("word-scores");
  settings.normalises = needsScores && !config.flag("skip-cost");
  settings.seed = std::stoull(config.text("seed"));
  if (settings.seed == 0) settings.seed = std::chrono::system_clock::now().time_since_epoch().count();
  require<UsageError>(!settings.forcesPrefix || config.list("shortlist").empty(),
                      "{} needs every token, so leave out shortlist", config.mention("force-decode"));
  return settings;
}

Config withLengthLimit(const Config& training, const LengthLimit& shown) {
  const std::string origin = "the training text";
  std::vector<YamlEntry> entries{{"split-length", Values{std::to_string(shown.sourceTokens)}, origin}};
  if (!training.isSet("max-length-factor")) {
    entries.push_back({"max-length-factor", Values{fmt::format("{:g}", shown.factor)}, origin});
    entries.push_back(
        {"max-length-extra", Values{std::to_string(std::min<int64_t>(shown.extra, kMaxLengthExtra))}, origin});
  }
  return training.over(Config(kTrain, entries));
}

std::optional<ShortlistSettings> shortlistSettings(const Config& config) {
  const Places places{config.list("shortlist"), config.mention("shortlist")};
  return places.values.empty() ? std::nullopt : std::optional(shortlistFrom(places));
}

std::string shortlistDumpPrefix(const Config& config) {
  const bool dumps = config.find("shortlist") != nullptr && config.list("shortlist").size() > kDumpPrefix;
  return dumps ? config.list("shortlist")[kDumpPrefix] : "";
}

std::vector<float> ensembleWeights(const Config& config) {
  const Values& given = config.list("weights");
  std::vector<float> weights(config.list("models").size(), 1.0F);
  require<UsageError>(given.empty() || given.size() == weights.size(),
                      "{} needs one for each of the {} models, but got {}", config.mention("weights"), weights.size(),
                      given.size());
  for (size_t i = 0; i < given.size(); ++i) weights[i] = static_cast<float>(parseNumber(given[i]).value());
  return weights;
}

TranslationFormat translationFormat(const Config& config) {
  return {config.flag("n-best"),
          {config.command() == kTrain ? std::nullopt : alignmentFormat(config), config.flag("word-scores")}};
}

CostType costTypeNamed(const std::string& name) {
  static const std::map<std::string, CostType> kTypes{{"ce-sum", CostType::Sum},
                                                      {"ce-mean", CostType::MeanPerSentence},
                                                      {"cross-entropy", CostType::MeanPerSentence},
                                                      {"ce-mean-words", CostType::MeanPerWord},
                                                      {"perplexity", CostType::Perplexity}};
  return kTypes.at(name);
}

}  // namespace verso
