#include "cli/search_options.h"

#include "common/error.h"

namespace verso::cli {

namespace {

constexpr int kMaxBeamSize = 1000;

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

}  // namespace verso::cli
