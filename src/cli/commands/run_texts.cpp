#include "cli/commands/run_texts.h"

#include <yaml-cpp/yaml.h>

#include <filesystem>

#include "cli/options/yaml.h"
#include "common/error.h"
#include "common/text_files.h"

namespace verso::cli {

std::string decoderConfig(const Config& training, const std::string& model) {
  const bool relative = training.flag("relative-paths");
  const auto located = [&](Values paths) {
    const std::filesystem::path folder = std::filesystem::absolute(model).parent_path();
    for (std::string& path : paths) path = relative ? std::filesystem::relative(path, folder).string() : path;
    return paths;
  };
  const bool batched = training.integer("valid-mini-batch") > 1;
  Config decoder(kDecode);
  decoder.set("relative-paths", training.list("relative-paths"), "");
  decoder.set("models", {relative ? std::filesystem::path(model).filename().string() : model}, "");
  Values vocabularies = training.list("vocabs");
  if (training.flag("growing-vocabulary")) vocabularies[0] = grownVocabularyPathOf(model);
  decoder.set("vocabs", located(vocabularies), "");
  for (const char* name : {"beam-size", "normalize", "word-penalty"}) decoder.set(name, training.list(name), "");
  decoder.set("mini-batch", training.list("valid-mini-batch"), "");
  decoder.set("maxi-batch", {batched ? "100" : "1"}, "");
  decoder.set("maxi-batch-sort", {batched ? "src" : "none"}, "");
  return decoder.toYaml([&](const Option& option) { return decoder.isSet(option.name()); });
}

std::string progressYaml(const Progress& progress) {
  std::string text =
      fmt::format("epochs: {}\nbatches: {}\nbatches-epoch: {}\nsamples: {}\nlabels-total: {}\nvalidators:{}\n",
                  progress.data.epoch, progress.updates, progress.batchesInEpoch, progress.sentencesInEpoch,
                  progress.labels, progress.metrics.empty() ? " ~" : "");
  for (const auto& [name, metric] : progress.metrics) {
    text += fmt::format("  {}:\n    last-best: {:g}\n    stalled: {}\n", name, metric.best, metric.stalls);
  }
  return text;
}

RunState readMarianProgress(const std::string& path) {
  const std::string text = readYamlText(path);
  parseYamlMap(text, path);  // For its limits and messages.
  RunState state;
  Progress& progress = state.progress;
  try {
    const YAML::Node root = YAML::Load(text);
    for (const auto& [key, count] : {std::pair{"epochs", &progress.data.epoch},
                                     {"batches", &progress.updates},
                                     {"batches-epoch", &progress.batchesInEpoch},
                                     {"samples", &progress.sentencesInEpoch},
                                     {"labels-total", &progress.labels},
                                     {"stalled-max", &progress.mostStalls},
                                     {"disp-updates", &progress.recentUpdates},
                                     {"disp-samples", &progress.recentSentences},
                                     {"disp-words", &progress.recentLabels}}) {
      if (root[key]) *count = root[key].as<int64_t>();
    }
    UpdateState& update = state.update;
    for (const auto& [key, number] : {std::pair{"eta-factor", &progress.rateFactor},
                                      {"cost-sum", &update.lossSum},
                                      {"loss-avg-slow", &update.slowLoss.average},
                                      {"loss-var-slow", &update.slowLoss.variance},
                                      {"loss-avg-fast", &update.fastLoss.average},
                                      {"gradient-norm-avg", &update.norm.average},
                                      {"gradient-norm-var", &update.norm.variance},
                                      {"log-gradient-norm-avg", &update.logNorm.average},
                                      {"log-gradient-norm-var", &update.logNorm.variance}}) {
      if (root[key]) *number = root[key].as<double>();
    }
    if (root["cost-count"])
      progress.recentOtherCounts = root["cost-count"].as<double>() - static_cast<double>(progress.recentLabels);
    progress.warmUpStart = Amount::parse(root["warmup-start"].as<std::string>("0")).value_or(Amount{}).count;
    for (const auto& metric : root["validators"]) {
      progress.metrics[metric.first.as<std::string>()] = {metric.second["last-best"].as<double>(),
                                                          metric.second["stalled"].as<int64_t>()};
    }
  } catch (const YAML::Exception& failure) {
    throw Error("{}:{}: this is not as Marian writes it; restore the file from a copy", path, failure.mark.line + 1);
  }
  progress.nextWarmUpStart = progress.warmUpStart;
  progress.data.batchesTaken = progress.batchesInEpoch;
  return state;
}

}  // namespace verso::cli
