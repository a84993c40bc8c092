#include "config/settings/objective_options.h"

#include <algorithm>

#include "common/error.h"
#include "config/settings/model_type.h"

namespace verso {
namespace {

bool approximates(const Config& config, const char* part) {
  const Values& parts = config.list("approximate");
  require<UsageError>(parts.size() < 2 || std::count(parts.begin(), parts.end(), "none") == 0,
                      "{} lists none beside other values; keep one or the other", config.mention("approximate"));
  if (!parts.empty()) return std::count(parts.begin(), parts.end(), part) > 0;
  return config.list("precision").empty() || config.list("precision")[0] != "float32";
}

}  // namespace

ObjectiveSettings objectiveSettings(const Config& config, bool onGpu) {
  const auto hasField = [&](const char* type) {
    const Values& types = config.list("input-types");
    return std::find(types.begin(), types.end(), type) != types.end();
  };
  // Older releases of Marian saved other costs in every config, also where there was nothing to apply them to.
  const bool aligns = config.text("guided-alignment") != "none" || hasField("alignment");
  require<UsageError>(!aligns || config.text("guided-alignment-cost") == "ce", "{} is '{}', but should be ce",
                      config.mention("guided-alignment-cost"), config.text("guided-alignment-cost"));
  const bool weighsWords =
      (!config.text("data-weighting").empty() || hasField("weight")) && config.text("data-weighting-type") == "word";
  require<UsageError>(!config.flag("unlikelihood-loss") || weighsWords,
                      "{} needs word weights that mark the errors; set data-weighting, and data-weighting-type to word",
                      config.mention("unlikelihood-loss"));

  const float consistency = config.number("consistency-weight");
  using Combination = ObjectiveSettings::Combination;
  return {
      .labelSmoothing = config.number("label-smoothing"),
      .alignmentWeight = config.number("guided-alignment-weight"),
      .combination = config.choice<Combination>(
          "multi-loss-type", {{"sum", Combination::Sum}, {"scaled", Combination::Scaled}, {"mean", Combination::Mean}}),
      .unlikelihood = config.flag("unlikelihood-loss"),
      .gradientCheckpointing = config.flag("gradient-checkpointing"),
      // The consistency loss is a small difference between gradients, which the noise of sampling would drown.
      .sampledSoftmax = approximates(config, "softmax") && !onGpu && consistency == 0,
      .int8Gradients = approximates(config, "int8") && !onGpu,
      .consistency = consistency};
}

InitialWeights initialWeights(const Config& config) {
  require<UsageError>(config.list("pretrained-vocabs").empty() || !config.text("pretrained-model").empty(),
                      "{} needs pretrained-model", config.mention("pretrained-vocabs"));
  const auto noneOrOneForEachSide = [&](std::string_view option) {
    return config.list(option).empty() ? Values{} : oneForEachSide(config, option);
  };
  return {.pretrainedModel = config.text("pretrained-model"),
          .pretrainedVocabularies = noneOrOneForEachSide("pretrained-vocabs"),
          .embeddingVectors = noneOrOneForEachSide("embedding-vectors"),
          .normalizesVectors = config.flag("embedding-normalization")};
}

}  // namespace verso
