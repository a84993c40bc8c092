#include "cli/settings.h"

#include <algorithm>
#include <cmath>

#include "cli/objective_options.h"
#include "cli/optimizer_options.h"
#include "cli/paths.h"
#include "cli/search_options.h"
#include "common/error.h"
#include "common/text.h"

namespace verso::cli {
namespace {

RateSchedule rateSchedule(const Config& config) {
  const Values& decay = config.list("lr-decay-inv-sqrt");
  require<UsageError>(decay.size() == 1 || decay.size() == 2, "{} takes one or two values, but got {}",
                      config.mention("lr-decay-inv-sqrt"), decay.size());
  const RateSchedule schedule{config.number("learn-rate"), config.number("lr-warmup-start-rate"),
                              config.amount("lr-warmup"), Amount::parse(decay.front()).value(),
                              Amount::parse(decay.back()).value()};
  require<UsageError>(schedule.decayScale.unit == schedule.decayStart.unit || schedule.decayStart.count == 0,
                      "{} needs both values in the same unit", config.mention("lr-decay-inv-sqrt"));
  return schedule;
}

std::vector<Amount> limits(const Config& config) {
  std::vector<Amount> all{{config.integer("after-epochs"), Amount::Unit::Epochs},
                          {config.integer("after-batches"), Amount::Unit::Updates}};
  for (const std::string_view text : splitAt(config.text("after"), ", ")) {
    const std::optional<Amount> limit = Amount::parse(text);
    require<UsageError>(limit.has_value(), "{} holds '{}', but should hold limits such as 10e, 50Ku or 2Gt",
                        config.mention("after"), text);
    all.push_back(*limit);
  }
  return all;
}

ValidationSettings validationSettings(const Config& config) {
  using StopOn = ValidationSettings::StopOn;
  ValidationSettings validation{
      .period = config.amount("valid-freq"),
      .batchSize = config.integer("valid-mini-batch"),

      .search = searchSettings(config),
      .translationOutput = config.text("valid-translation-output"),
      .logTranslations = !config.flag("quiet-translation"),
      .keepBest = config.flag("keep-best"),
      .patience = config.integer("early-stopping"),
      .stopOn = config.choice<StopOn>("early-stopping-on",
                                      {{"first", StopOn::First}, {"any", StopOn::Any}, {"all", StopOn::All}})};
  const Values& names = config.list("valid-metrics");
  const Values& gains = config.list("early-stopping-epsilon");
  require<UsageError>(gains.size() == 1 || gains.size() == names.size(),
                      "{} needs one value, or one for each of the {} metrics", config.mention("early-stopping-epsilon"),
                      names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    require<UsageError>(std::count(names.begin(), names.end(), names[i]) == 1, "{} lists {} twice",
                        config.mention("valid-metrics"), names[i]);
    Metric metric{.name = names[i], .leastGain = parseNumber(gains[i % gains.size()]).value()};
    if (names[i].starts_with("bleu")) {
      metric.kind = Metric::Kind::Bleu;
    } else if (names[i] == "chrf") {
      metric.kind = Metric::Kind::Chrf;
    } else {
      metric.costType = costTypeNamed(names[i]);
    }
    validation.metrics.push_back(metric);
  }
  return validation;
}

}  // namespace

TrainingSettings trainingSettings(const Config& config, Type workingType) {
  return {.modelPath = modelPath(config, "model"),
          .initialWeights = initialWeights(config),
          .seed = std::stoull(config.text("seed")),
          .objective = objectiveSettings(config),
          .passes = static_cast<int>(std::clamp(std::ceil(config.number("optimizer-delay")), 1.0F, 1e9F)),
          .optimizer = optimizerSettings(config, workingType),
          .rate = rateSchedule(config),
          .limits = limits(config),
          .validation = validationSettings(config),
          .displayPeriod = config.amount("disp-freq"),
          .displayFirst = config.integer("disp-first"),
          .costType = costTypeNamed(config.text("cost-type")),
          .displayLabelCounts = config.flag("disp-label-counts"),
          .displayRate = config.flag("lr-report"),
          .savePeriod = config.amount("save-freq"),
          .numberedModels = !config.flag("overwrite"),
          .reload = !config.flag("no-reload"),
          .restoreDataPosition = !config.flag("no-restore-corpus"),
          .resetStalls = config.flag("valid-reset-stalled"),
          .resetBestScores = config.flag("valid-reset-all")};
}

}  // namespace verso::cli
