#include "config/settings/training_options.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/text.h"
#include "config/path_values.h"
#include "config/resolve.h"
#include "config/settings/objective_options.h"
#include "config/settings/optimizer_options.h"
#include "config/settings/search_options.h"

namespace verso {
namespace {

StepDecay stepDecay(const Config& config) {
  StepDecay decay{.factor = config.number("lr-decay"),
                  .resetsOptimizer = config.flag("lr-decay-reset-optimizer"),
                  .repeatsWarmUp = config.flag("lr-decay-repeat-warmup")};
  if (decay.factor == 0) return {};
  require<UsageError>(decay.factor <= 1, "{} is {:g}, but should be at most 1", config.mention("lr-decay"),
                      decay.factor);
  const auto thresholds = config.choice<std::vector<int64_t*>>(
      "lr-decay-strategy", {{"epoch", {&decay.fromEpoch}},
                            {"batches", {&decay.firstUpdate}},
                            {"stalled", {&decay.stallPeriod}},
                            {"epoch+batches", {&decay.fromEpoch, &decay.fromUpdates}},
                            {"epoch+stalled", {&decay.fromEpoch, &decay.fromStalls}}});
  const Values& starts = config.list("lr-decay-start");
  require<UsageError>(starts.size() == thresholds.size(), "{} needs {} for the strategy {}",
                      config.mention("lr-decay-start"), thresholds.size() == 1 ? "one value" : "two values",
                      config.text("lr-decay-strategy"));
  for (size_t i = 0; i < starts.size(); ++i) *thresholds[i] = std::stoll(starts[i]);
  decay.updatePeriod = config.integer("lr-decay-freq");
  return decay;
}

LogicalEpoch logicalEpoch(const Config& config) {
  const Values& values = config.list("logical-epoch");
  const Amount length = values.empty() ? Amount{} : Amount::parse(values[0]).value_or(Amount{});
  const double decimals = values.size() > 1 ? parseNumber(values[1]).value_or(-1) : length.text() == "1e" ? 0 : 3;
  require<UsageError>(values.size() <= 2 && length.count > 0 && decimals >= 0 && decimals <= 9,
                      "{} should be a length such as 1Gt, and perhaps up to 9 decimals",
                      config.mention("logical-epoch"));
  return {length, static_cast<int>(decimals)};
}

RateSchedule rateSchedule(const Config& config) {
  const Values& decay = config.list("lr-decay-inv-sqrt");
  require<UsageError>(decay.size() == 1 || decay.size() == 2, "{} takes one or two values, but got {}",
                      config.mention("lr-decay-inv-sqrt"), decay.size());
  RateSchedule schedule{config.number("learn-rate"),         config.number("lr-warmup-start-rate"),
                        config.amount("lr-warmup"),          Amount::parse(decay.front()).value(),
                        Amount::parse(decay.back()).value(), stepDecay(config),
                        config.flag("lr-warmup-cycle"),      config.flag("lr-warmup-at-reload")};
  require<UsageError>(schedule.decayScale.unit == schedule.decayStart.unit || schedule.decayStart.count == 0,
                      "{} needs both values in the same unit", config.mention("lr-decay-inv-sqrt"));
  if (const Values& line = config.list("lr-decay-linear"); !line.empty()) {
    const Amount start = schedule.linearStart = Amount::parse(line.front()).value();
    const Amount end = schedule.linearEnd = Amount::parse(line.back()).value();
    require<UsageError>(line.size() == 2 && start.count < end.count && end.unit != Amount::Unit::Epochs &&
                            (start.unit == end.unit || start.count == 0),
                        "{} should be a start and a later end, both in updates or in labels, such as 1000u 5000u",
                        config.mention("lr-decay-linear"));
  }
  return schedule;
}

std::vector<Metric> metrics(const Config& config) {
  using enum Metric::Kind;
  const std::map<std::string, Metric::Kind> kinds{{"bleu", Bleu},
                                                  {"bleu-detok", Bleu},
                                                  {"bleu-segmented", BleuOfTokens},
                                                  {"chrf", Chrf},
                                                  {"translation", ScriptOnTranslations},
                                                  {"valid-script", ScriptOnModel}};
  const Values& names = config.list("valid-metrics");
  const Values& gains = config.list("early-stopping-epsilon");
  require<UsageError>(gains.size() == 1 || gains.size() == names.size(),
                      "{} needs one value, or one for each of the {} metrics", config.mention("early-stopping-epsilon"),
                      names.size());
  const bool hasText = !config.list("valid-sets").empty() || config.integer("valid-held-out") > 0;
  const bool hasScript = !config.text("valid-script-path").empty();
  std::vector<Metric> all;
  for (size_t i = 0; i < names.size(); ++i) {
    require<UsageError>(std::count(names.begin(), names.end(), names[i]) == 1, "{} lists {} twice",
                        config.mention("valid-metrics"), names[i]);
    Metric& metric =
        all.emplace_back(Metric{.name = names[i], .leastGain = parseNumber(gains[i % gains.size()]).value()});
    if (kinds.contains(metric.name)) {
      metric.kind = kinds.at(metric.name);
    } else {
      metric.costType = costTypeNamed(metric.name);
    }
    require<UsageError>(metric.kind != ScriptOnModel || hasScript, "the metric valid-script needs valid-script-path");
    require<UsageError>(metric.kind == ScriptOnModel || hasText || !hasScript, "the metric {} needs valid-sets",
                        metric.name);
  }
  if (config.amount("valid-freq").count == 0 || (!hasText && !hasScript)) all.clear();
  return all;
}

StartSettings startSettings(const Config& config) {
  return {.files = RunFiles(modelPath(config, "model")),
          .from = startOf(config),
          .initialWeights = initialWeights(config),
          .seed = std::stoull(config.text("seed")),
          .reloadOptimizer = !config.flag("no-optimizer-reload"),
          .restoreDataPosition = !config.flag("no-restore-corpus"),
          .resetStalls = config.flag("valid-reset-stalled"),
          .resetBestScores = config.flag("valid-reset-all")};
}

ValidationSettings validationSettings(const Config& config) {
  using StopOn = ValidationSettings::StopOn;
  return {.period = config.amount("valid-freq"),
          .metrics = metrics(config),
          .batchSize = config.integer("valid-mini-batch"),
          .search = searchSettings(config),
          .translationOutput = config.text("valid-translation-output"),
          .format = translationFormat(config),
          .logTranslations = !config.flag("quiet-translation"),
          .script = config.text("valid-script-path"),
          .scriptArguments = config.list("valid-script-args"),
          .keepBest = config.flag("keep-best"),
          .patience = config.integer("early-stopping"),
          .stopOn = config.choice<StopOn>("early-stopping-on",
                                          {{"first", StopOn::First}, {"any", StopOn::Any}, {"all", StopOn::All}})};
}

}  // namespace

std::vector<Amount> limitsOf(const Config& config) {
  std::vector<Amount> all{{config.integer("after-epochs"), Amount::Unit::Epochs},
                          {config.integer("after-batches"), Amount::Unit::Updates},
                          rateSchedule(config).linearEnd};
  const std::optional<std::vector<Amount>> listed = Amount::parseList(config.text("after"));
  require<UsageError>(listed.has_value(), "{} is '{:.80}', but should hold limits such as 10e, 50000u or 2.5Gt",
                      config.mention("after"), config.text("after"));
  all.insert(all.end(), listed->begin(), listed->end());
  return all;
}

TrainingSettings trainingSettings(const Config& config, Type workingType, bool onGpu, int64_t fallbacks) {
  const Values& corpora = config.list("train-sets");
  const Values& divergence = config.list("throw-on-divergence");
  return {
      .start = startSettings(config),
      .objective = objectiveSettings(config, onGpu),
      .passes = static_cast<int>(std::clamp(std::ceil(config.number("optimizer-delay")), 1.0F, 1e9F)),
      .optimizer = optimizerSettings(config, workingType),
      .rate = rateSchedule(config),
      .replacePeriod = config.amount("exponential-smoothing-replace-freq"),
      .realignPeriod = config.amount("sync-freq"),
      .epoch = logicalEpoch(config),
      .limits = limitsOf(config),
      .timeBudget = config.seconds("time-budget"),
      .validation = validationSettings(config),
      .display = {config.amount("disp-freq"), config.integer("disp-first"), costTypeNamed(config.text("cost-type")),
                  config.flag("disp-label-counts"), config.flag("lr-report")},
      .recording = {config.flag("metrics"), config.flag("tensorboard")},
      .savePeriod = config.amount("save-freq"),
      .numberedModels = !config.flag("overwrite"),
      .numberedStates = !config.flag("overwrite-checkpoint"),
      .waitsForInput = corpora.empty() || LineReader::isStandardInput(corpora.front()),
      .fallbacks = fallbacks,
      .forcedDivergence = divergence.size() == 4 && fallbacks == 0 ? Amount::parse(divergence[3]).value() : Amount{}};
}

std::vector<YamlEntry> decoderSettings(const Config& training) {
  const bool isBatched = training.integer("valid-mini-batch") > 1;
  std::vector<YamlEntry> entries{{"mini-batch", training.list("valid-mini-batch")},
                                 {"maxi-batch", Values{isBatched ? "100" : "1"}},
                                 {"maxi-batch-sort", Values{isBatched ? "src" : "none"}}};
  for (const char* name : {"beam-size", "normalize", "word-penalty"}) entries.push_back({name, training.list(name)});
  // Marian reads the file too. It would refuse max-length-extra, and without that, a factor of 0 leaves no room.
  const Config defaults(kDecode);
  for (const char* name : {"allow-unk", "max-length-factor"}) {
    if (training.list(name) != defaults.list(name) && training.text(name) != "0")
      entries.push_back({name, training.list(name)});
  }
  return entries;
}

}  // namespace verso
