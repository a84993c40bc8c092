#include <algorithm>
#include <csignal>
#include <filesystem>

#include "cli/commands.h"
#include "cli/devices.h"
#include "cli/model_options.h"
#include "cli/paths.h"
#include "cli/settings.h"
#include "cli/training_data.h"
#include "common/error.h"
#include "common/log.h"
#include "common/text.h"

namespace verso::cli {
namespace {

std::atomic<bool> interrupted = false;
std::atomic<int> caughtSignal = 0;

/// A second Ctrl-C ends the process at once; SIGTERM may come many times from a scheduler.
void catchSignals() {
  const auto note = [](int signal) {
    caughtSignal = signal;
    interrupted = true;
    if (signal == SIGINT) std::signal(SIGINT, SIG_DFL);
  };
  std::signal(SIGTERM, note);
  std::signal(SIGINT, note);
}

/// The file whose architecture a resumed run keeps.
std::optional<NpzReader> earlierRun(const TrainingSettings& settings) {
  if (!settings.reload) return std::nullopt;
  for (const std::string& path : {Checkpoint::statePathOf(settings.modelPath), settings.modelPath}) {
    if (fileExists(path)) return NpzReader(path);
  }
  return std::nullopt;
}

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
  if (training.flag("growing-vocabulary")) vocabularies[0] = Checkpoint::grownVocabularyPathOf(model);
  decoder.set("vocabs", located(vocabularies), "");
  for (const char* name : {"beam-size", "normalize", "word-penalty"}) decoder.set(name, training.list(name), "");
  decoder.set("mini-batch", training.list("valid-mini-batch"), "");
  decoder.set("maxi-batch", {batched ? "100" : "1"}, "");
  decoder.set("maxi-batch-sort", {batched ? "src" : "none"}, "");
  return decoder.toYaml([&](const Option& option) { return decoder.isSet(option.name()); });
}

/// For people and scripts, under Marian's keys. A resume does not read it.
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

}  // namespace

int train(Config& config, const std::vector<std::string>& words) {
  // All that can be wrong with the options and the files is found before anything is written.

  const Device device = std::move(openDevices(config).front());
  const TrainingSettings settings = trainingSettings(config, device.workingType);
  requireWritable(settings.modelPath);
  if (!settings.validation.translationOutput.empty()) requireWritable(settings.validation.translationOutput);
  const std::optional<NpzReader> resumed = earlierRun(settings);
  std::optional<NpzReader> pretrained;
  if (!resumed && !config.text("pretrained-model").empty()) pretrained.emplace(config.text("pretrained-model"));
  Architecture architecture(config, resumed ? &*resumed : pretrained ? &*pretrained : nullptr, resumed.has_value());

  requireOtherFile(config, "valid-translation-output",
                   {config.list("train-sets"),
                    config.list("valid-sets"),
                    config.list("vocabs"),
                    {settings.modelPath, config.text("pretrained-model")}});
  Peers alone;
  TrainingData data = openTrainingData(
      config, architecture, resumed ? settings.modelPath : config.text("pretrained-model"), {alone, 1, interrupted});
  const std::unique_ptr<Model> model = createModel(architecture.settings());
  planTreatments(model->parameters(), settings.optimizer);

  logInvocation(words, config);
  log::info("[config] {} created with {}", resumed ? "Loaded model has been" : "Model is being", versionText());
  for (size_t stream = 0; stream < data.vocabularies.size(); ++stream) {
    log::info("[data] Setting vocabulary size for input {} to {}", stream,
              withCommas(data.vocabularies[stream]->size()));
  }

  const Vocabulary& source = data.growing ? *data.growing : *data.vocabularies[0];
  Graph graph(*device.backend, device.workingType);
  Trainer trainer(graph, *model, std::move(data), settings,
                  {[&] { return architecture.toYaml(source.size()); },
                   config.toYaml([](const Option& option) { return !option.is(kOneOff); }),
                   [&](const std::string& path) { return decoderConfig(config, path); }, progressYaml});
  if (config.text("sigterm") == "save-and-exit") catchSignals();
  trainer.run(interrupted);
  return interrupted ? 128 + caughtSignal : 0;
}

}  // namespace verso::cli
