#include "verso/training_run.h"

#include <algorithm>
#include <ctime>

#include "common/text.h"
#include "common/version.h"
#include "config/path_values.h"
#include "config/plan/plan.h"
#include "config/presets.h"
#include "config/resolve.h"
#include "config/saved_options.h"
#include "config/settings/optimizer_options.h"
#include "config/settings/training_options.h"
#include "data/bytes.h"
#include "package/best_model.h"
#include "package/checkpoint_format.h"
#include "package/formats/marian_checkpoint.h"
#include "runtime/devices.h"
#include "runtime/dry_run.h"
#include "runtime/entry_point.h"
#include "runtime/hardware_probe.h"
#include "runtime/training_data.h"

namespace verso {
namespace {

using Outcome = TrainingResult::Outcome;

/// Options that say where a process runs or logs may differ.
void requireSameJob(const Job& job, const Config& config) {
  job.requireSame("the version", versionText());
  // A checkpoint brings options with it, so this is the cause if those differ too.
  job.requireSame("the model's folder", startOf(config).hasCheckpoint() ? "a checkpoint" : "no checkpoint");
  std::string lines;
  for (const Option* option : optionsOf(kTrain)) {
    const std::string_view name = option->name();
    if (name == "config" || name == "devices" || name == "tempdir" || name.ends_with("-threads") ||
        name.ends_with("log"))
      continue;
    lines += fmt::format("{}: {}\n", name, join(config.valuesOf(*option), " "));
  }
  job.requireSame("the config", lines);
}

void requireSameVocabularies(const Job& job, const Vocabularies& vocabularies) {
  if (job.processes().count() == 1) return;
  for (size_t side = 0; side < vocabularies.size(); ++side) {
    const Vocabulary& vocabulary = *vocabularies[side];
    std::string tokens;
    for (TokenId id = 0; id < vocabulary.size(); ++id) tokens += fmt::format("{}: {}\n", vocabulary.token(id), id);
    job.requireSame(fmt::format("vocabulary {}", side + 1), tokens);
  }
}

Architecture architectureOf(const Config& config, const RunStart& start) {
  if (start.file.empty()) return Architecture(config);
  return Architecture(config, StoredModel(TensorFile(start.file)),
                      start.continuesModel() ? Architecture::Use::Whole : Architecture::Use::Weights);
}

bool isSearchOption(const Option& option) {
  return std::ranges::count(kSearchOptions, option.name()) > 0;
}

void logStart(const OpenedData& opened, const TrainingSettings& settings) {
  const TrainingData& data = opened.data;
  log::observer().onStart(opened.architecture.config().options());
  log::info("[config] {} created with {}",
            settings.start.from.continuesModel() ? "Loaded model has been" : "Model is being", versionText());
  for (size_t side = 0; side < data.vocabularies.size(); ++side)
    log::info("[data] Setting vocabulary size for input {} to {}", side, withCommas(data.vocabularies[side]->size()));
  if (settings.objective.sampledSoftmax || settings.objective.int8Gradients)
    log::info("[training] Gradients are approximate where that is quicker; --approximate none makes them exact");
  for (const std::string_view line : splitAt(opened.plan, "\n")) log::info("[plan] {}", line);
}

/// Trains with the options as given, and then with each of the fallbacks in turn for as long as the run diverges.
class RunWithFallbacks {
 public:
  RunWithFallbacks(Job& job, Config config, Stopwatch clock) : job_(job), given_(std::move(config)), clock_(clock) {}

  TrainingResult run() {
    if (job_.leads()) takeFolder();
    const Values fallbacks = given_.list("custom-fallbacks");
    if (const RunStart start = startOf(given_); start.kind == RunStart::Kind::Checkpoint)
      fallback_ = std::min(RunState::of(TensorFile(start.file)).progress.fallbacks, std::ssize(fallbacks));
    for (;; ++fallback_) {
      if (fallback_ > 0) log::warn("Going on with fallback {}, {}", fallback_, fallbacks[fallback_ - 1]);
      if (std::optional<TrainingResult> result = attempt(withFallback(given_, fallback_, hasSaved_))) return *result;
    }
  }

 private:
  void takeFolder() {
    const RunFiles files(modelPath(given_, "model"));
    for (const std::string& path : {files.model(), given_.text("valid-translation-output")}) {
      if (!path.empty()) requireWritableBeside(path, files.model());
    }
    if (!given_.flag("dry-run")) folder_.emplace(files);
  }

  RunFolder* folder() { return folder_ ? &*folder_ : nullptr; }

  /// Gives no result if the run has diverged and has a fallback left.
  std::optional<TrainingResult> attempt(const Config& options) {
    const std::vector<Device> devices = openDevices(options, job_.processes());
    const RunStart start = startOf(options);
    const bool plans = isAutomatic(options) && !start.hasCheckpoint();
    const Architecture architecture = architectureOf(plans ? beforePlan(options) : options, start);
    const auto settingsOf = [&](const Config& config) {
      return trainingSettings(config, devices.front().workingType, devices.front().gpu.has_value(), fallback_);
    };
    {
      // A mistake in the settings must show before the corpus is read. Their warnings come once they are final.
      const log::Scope silence(Observer::none());
      settingsOf(architecture.config());
    }

    std::vector<std::unique_ptr<Communicator>> communicators = connectDevices(architecture.config(), job_, devices);
    const int ranks = communicators.front()->size();
    std::optional<Hardware> hardware;
    if (plans) hardware = bytes::unpack<Hardware>(job_.fromLeader(bytes::pack(probeHardware(devices.front(), ranks))));
    std::optional<OpenedData> opened;
    job_.withoutTimeout([&] {
      // A stream that is still running has the data's own channel.
      Peers& processes = stream_ ? job_.processes() : job_.processes().forData();
      opened = openTrainingData(architecture, start, {processes, ranks, job_.stop(), folder(), hardware, clock_});
    });
    given_ = opened->planned.over(given_).without("task");  // A fallback changes the plan, and makes no new one.
    const Config& config = opened->architecture.config();
    TrainingData& data = opened->data;
    TrainingSettings settings = settingsOf(config);
    settings.start.from = start;
    settings.clock = clock_;
    settings.start.dataIsRunning = stream_ != nullptr;
    if (stream_) data.batches = std::move(stream_);
    requireSameVocabularies(job_, data.vocabularies);

    Replicas replicas(job_, std::move(communicators), devices.front().workingType,
                      opened->architecture.spec().settings);
    std::optional<TrainingResult> result;
    // With several ranks, a failure must end the job before their connections are closed, which waits for all.
    job_.guard([&] {
      freezeEmbeddings(config, *replicas.first().model, data.vocabularies.size(), settings.optimizer);
      const OptimizerPlan plan = planOptimizer(replicas.first().parameters(), settings.optimizer);
      result = config.flag("dry-run")
                   ? TrainingResult{.outcome = Outcome::DryRun, .report = dryRun(replicas, *opened, settings, plan)}
                   : train(replicas, *opened, settings, plan);
    });
    if (result) result->sources = static_cast<int>(data.vocabularies.size()) - 1;
    if (!result && settings.waitsForInput) stream_ = std::move(data.batches);
    return result;
  }

  std::optional<TrainingResult> train(Replicas& replicas, OpenedData& opened, TrainingSettings& settings,
                                      const OptimizerPlan& plan) {
    const Config& config = opened.architecture.config();
    ModelSpec spec = opened.architecture.spec();
    spec.search = config.entries(isSearchOption);
    logStart(opened, settings);
    if (folder_) describeRun(config, settings.start.from);
    if (settings.start.from.kind == RunStart::Kind::MarianCheckpoint) {
      job_.meet();  // All have seen the files as they were.
      const uint64_t seed = settings.start.seed != 0 ? settings.start.seed : std::time(nullptr);
      job_.onLeader([&] {
        convertMarianCheckpoint(settings.start.files, *replicas.first().model, spec, seed,
                                settings.optimizer.lossScaling.initial);
      });
      settings.start.from = startOf(config);
    }

    Trainer trainer(replicas, opened.data, settings, plan, spec, folder());
    try {
      return resultOf(trainer.run(), trainer.progress());
    } catch (const Divergence& divergence) {
      trainer.finishWriting();
      job_.meet();
      if (fallback_ == std::ssize(given_.list("custom-fallbacks"))) throw;
      // The next attempt goes by the run's path, which may lead to another run by now.
      if (folder_ && (!folder_->isOurs() || folder_->files().model() != given_.text("model"))) throw;
      log::warn("{}", splitAt(divergence.what(), ";").front());
      hasSaved_ = hasSaved_ || trainer.hasSaved();
      return std::nullopt;
    }
  }

  void describeRun(const Config& config, const RunStart& start) {
    Values vocabularies = config.list("vocabs");
    if (config.flag("growing-vocabulary")) vocabularies[0].clear();
    // A fallback's options are not saved, since the checkpoint knows which one is in use. What the run has found is.
    const auto isFound = [](const Option& option) {
      return option.is(kStored) || option.name() == "max-length-factor" || option.name() == "max-length-extra" ||
             option.name() == "split-length";
    };
    const Config saved = fallback_ == 0 ? config : given_.over(config.only(isFound));
    folder_->describe({savedOptionsText(saved), vocabularies, decoderSettings(config), config.flag("relative-paths")});
    for (const std::string& path : start.hasCheckpoint() ? Values{} : config.list("config")) {
      if (realPath(path) == realPath(folder_->files().options())) folder_->keepOptionsFile();
    }
  }

  TrainingResult resultOf(Trainer::Ending ending, const Progress& progress) const {
    TrainingResult result{ending == Trainer::Ending::Stopped ? Outcome::Stopped : Outcome::Finished, progress.updates};
    if (!folder_) return result;
    const BestModel best = bestModelOf(folder_->files());
    result.model = best.path;
    if (best.record.keptAt >= 0) result.best = {best.metric, best.record.best, best.record.keptAt};
    return result;
  }

  Job& job_;
  Config given_;
  Stopwatch clock_;
  std::optional<RunFolder> folder_;
  std::unique_ptr<TrainingBatches> stream_;  ///< Standard input cannot go back, so it goes on through a fallback.
  int64_t fallback_ = 0;                     ///< The number of the one in use, from 1.
  bool hasSaved_ = false;
};

}  // namespace

TrainingRun::TrainingRun(const Options& options, Observer& observer)
    : TrainingRun(configOf(kTrain, options, observer), observer) {}

TrainingRun::TrainingRun(const Config& config, Observer& observer)
    : config_(std::make_unique<const Config>(config)), observer_(observer) {
  observed(observer, [&] { secureFiles(config); });
}

TrainingRun::~TrainingRun() = default;

TrainingResult TrainingRun::run(const StopToken& stop) {
  return observed(observer_, [&] {
    const Stopwatch clock;
    Job job(config_->number("rank-timeout"), stop);
    TrainingResult result;
    job.guard([&] {
      requireSameJob(job, *config_);
      result = RunWithFallbacks(job, *config_, clock).run();
    });
    return result;
  });
}

}  // namespace verso
