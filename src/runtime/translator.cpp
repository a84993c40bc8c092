#include "verso/translator.h"

#include <mutex>
#include <utility>

#include "common/error.h"
#include "common/stopwatch.h"
#include "common/text.h"
#include "config/saved_options.h"
#include "config/settings/data_options.h"
#include "config/settings/gpu_batching.h"
#include "config/settings/search_options.h"
#include "runtime/entry_point.h"
#include "runtime/inference.h"
#include "runtime/replica_searches.h"
#include "runtime/shortlists.h"

namespace verso {
namespace {

/// The log lines of stat-freq. Several threads may add to it.
class SpeedReport {
 public:
  explicit SpeedReport(const Config& config) : period_(config.amount("stat-freq").count) {
    require<UsageError>(period_ == 0 || config.amount("stat-freq").unit == Amount::Unit::Updates,
                        "{} is '{}', but counts batches, as in 100u", config.mention("stat-freq"),
                        config.text("stat-freq"));
  }

  void add(const Batch& batch) {
    if (period_ == 0) return;
    const std::lock_guard lock(mutex_);
    total_ = {total_.batches + 1, total_.lines + batch.size(), total_.tokens + std::ssize(batch.sides[0].tokens),
              stopwatch_.seconds()};
    if (total_.batches % period_ == 0) write("since last", std::exchange(reported_, total_));
  }

  void finish() const {
    if (period_ > 0 && total_.batches > 0) write("total", {});
  }

 private:
  struct Counts {
    int64_t batches = 0, lines = 0, tokens = 0;
    double seconds = 0;
  };

  void write(std::string_view span, const Counts& start) const {
    const auto rate = [&](int64_t count) { return static_cast<double>(count) / (total_.seconds - start.seconds); };
    log::info(
        "Processed {} batches, {} lines, {} source tokens in {:.2f}s - Speed ({}): {:.2f} batches/s - {:.2f} lines/s - "
        "{:.2f} tokens/s",
        total_.batches, total_.lines, total_.tokens, total_.seconds, span, rate(total_.batches - start.batches),
        rate(total_.lines - start.lines), rate(total_.tokens - start.tokens));
  }

  int64_t period_;
  Stopwatch stopwatch_;
  std::mutex mutex_;
  Counts total_, reported_;
};

/// Tells of translations that have reached the length limit. Its calls must not overlap.
class CutReport {
 public:
  CutReport(std::string input, const SearchSettings& search)
      : input_(std::move(input)), option_(search.hasSource ? "max-length-factor" : "max-length-extra") {}

  void add(int64_t line) {
    if (++count_ <= kLinesNamed)
      write(fmt::format("{}, line {}: the output is cut off at the length limit; raise {}", input_, line + 1, option_));
  }

  void finish() const {
    if (count_ > kLinesNamed)
      write(fmt::format("{} outputs in all are cut off at the length limit", withCommas(count_)));
  }

 private:
  static constexpr int64_t kLinesNamed = 10;

  static void write(const std::string& text) { log::observer().onLog(LogKind::Incomplete, text); }

  std::string input_;
  const char* option_;
  int64_t count_ = 0;
};

/// The sources, then the prefixes. A language model has no source, and its one input is in the target's language.
Vocabularies inputSides(Vocabularies vocabularies, bool forcesPrefix) {
  if (!forcesPrefix && vocabularies.size() > 1) vocabularies.pop_back();
  return vocabularies;
}

/// All that the options say of the search. It is checked before any model is loaded.
struct DecodingOptions {
  explicit DecodingOptions(const Config& config)
      : search(searchSettings(config)), format(translationFormat(config)), weights(ensembleWeights(config)) {}

  SearchSettings search;
  TranslationFormat format;
  std::vector<float> weights;
};

/// Only a beam of 1 gives true samples, so sampling takes no other from the model or the defaults.
Config withBeamForSampling(const Config& config) {
  const bool samples = searchSettings(config).sampling.kind != OutputSampling::Kind::Off;
  return samples && !config.isSet("beam-size") ? config.with("beam-size", {"1"}, config.origin("output-sampling"))
                                               : config;
}

/// Only the loaded model tells whether there is a source.
SearchSettings searchOf(const Inference& inference, uint64_t seed) {
  SearchSettings settings = searchSettings(inference.config());
  settings.seed = seed;
  const Values& paths = inference.config().list("vocabs");
  settings.shortlist = openShortlist(inference.config(), inference.vocabularies());
  settings.sharesVocabulary = paths.front() == paths.back();
  return settings;
}

}  // namespace

class Translator::Impl {
 public:
  /// `given` is `config` without the defaults from the model's folder.
  Impl(const Config& config, const Config& given, Observer& caller)
      : observer(caller),
        options_(config),
        inference_(config, "models"),
        sides_(inputSides(inference_.vocabularies(), options_.search.forcesPrefix)),
        tokenizer_(inference_.tokenizerOf(inference_.vocabularies())),
        searches_(inference_.pool(), options_.weights, *inference_.vocabularies().back(),
                  searchOf(inference_, options_.search.seed)) {
    // On the CPU, refilling gains little, and would make the rounding depend on the number of threads.
    if (const int gpus = inference_.pool().gpus(); gpus > 0)
      inference_.decodeOnGpus(gpuBatching(given, options_.search.beamSize, gpus));
    if (searches_.settings().hasSource && sides_.size() == 1) inference_.setLongLinesAside();
    inference_.start();
    if (options_.search.sampling.kind == OutputSampling::Kind::Off) return;
    log::info("Sampling with seed {}", options_.search.seed);
    if (options_.search.beamSize > 1) log::warn("output-sampling gives true samples only with --beam-size 1");
  }

  std::vector<TranslationResult> translate(const std::vector<LineTexts>& rows, const StopToken& stop) {
    const std::lock_guard turn(mutex_);
    std::vector<TranslationResult> results;
    const ProcessBatches process = translatingWith([&](int64_t /*line*/, const std::vector<Translation>& beam) {
      return [&results, result = resultOf(beam)] { results.push_back(result); };
    });
    inference_.run(InferenceInput::ofRows(rows, sides_.size()), sides_, process, stop);
    return results;
  }

  void translateFiles(const StopToken& stop) {
    const std::lock_guard turn(mutex_);
    const Config& config = inference_.config();
    const InferenceInput input = InferenceInput::ofFiles(inputSource(config, "input", sides_.size()));
    SpeedReport speed(config);
    LineWriter output(config.text("output"));
    const Stopwatch stopwatch;
    const TranslationFormat& format = options_.format;
    CutReport cuts(input.name, searches_.settings());
    const bool logsTranslations = !config.flag("quiet-translation");
    const ProcessBatches process = translatingWith([&](int64_t line, const std::vector<Translation>& beam) {
      return [&, line, text = format(tokenizer_, line, beam), isCut = beam.front().isCut,
              best = logsTranslations && format.nBest ? format.line(tokenizer_, beam.front()) : ""] {
        if (logsTranslations) log::info("Best translation {} : {}", line, format.nBest ? best : text);
        if (isCut) cuts.add(line);
        output.write(text);
      };
    });
    inference_.run(
        input, sides_, process, stop, [&] { output.flush(); }, [&](const Batch& batch) { speed.add(batch); });
    output.close();
    cuts.finish();
    speed.finish();
    log::info("Total time: {:.5f}s wall", stopwatch.seconds());
  }

  Observer& observer;

 private:
  ProcessBatches translatingWith(std::function<Answer(int64_t line, const std::vector<Translation>&)> answerTo) {
    return [this, answerTo = std::move(answerTo)](InferenceReplica& replica, std::span<const Batch> batches,
                                                  const TakeDraft& take) {
      const auto deliver = [&](const Batch& batch, int64_t sentence, std::vector<Translation> beam) {
        return take(batch, sentence,
                    [&answerTo, line = batch.lines[sentence], own = std::move(beam)] { return answerTo(line, own); });
      };
      const auto longLines =
          std::ranges::find_if(batches, [](const Batch& batch) { return !batch.sourceTexts.empty(); });
      searches_.translate(replica, {batches.begin(), longLines}, deliver);
      for (const Batch& batch : std::span(longLines, batches.end())) {
        if (!deliver(batch, 0, searches_.translateInParts(replica, batch, tokenizer_, options_.format.nBest))) return;
      }
    };
  }

  TranslationResult resultOf(const std::vector<Translation>& beam) const {
    TranslationResult result{.text = beam.front().text(tokenizer_), .isCut = beam.front().isCut};
    for (size_t rank = 0; options_.format.nBest && rank < beam.size(); ++rank)
      result.nBest.push_back({beam[rank].text(tokenizer_), beam[rank].score});
    return result;
  }

  DecodingOptions options_;
  Inference inference_;
  Vocabularies sides_;
  Tokenizer tokenizer_;
  ReplicaSearches searches_;
  std::mutex mutex_;
};

Translator::Translator(const Options& options, Observer& observer)
    : Translator(configOf(kDecode, options, observer), observer) {}

Translator::Translator(const Config& config, Observer& observer) {
  observed(observer, [&] {
    secureFiles(config);
    impl_ = std::make_unique<Impl>(withDecoderConfig(withBeamForSampling(config), "models"), config, observer);
  });
}

Translator::~Translator() {
  const log::Scope scope(impl_->observer);  // A profile is logged when its device closes.
  impl_.reset();
}

std::vector<TranslationResult> Translator::translate(const std::vector<std::string>& sentences, const StopToken& stop) {
  std::vector<LineTexts> rows;
  rows.reserve(sentences.size());
  for (const std::string& sentence : sentences) rows.push_back({sentence});
  return translateRows(rows, stop);
}

std::vector<TranslationResult> Translator::translateRows(const std::vector<LineTexts>& rows, const StopToken& stop) {
  return observed(impl_->observer, [&] { return impl_->translate(rows, stop); });
}

void Translator::translateFiles(const StopToken& stop) {
  observed(impl_->observer, [&] { impl_->translateFiles(stop); });
}

}  // namespace verso
