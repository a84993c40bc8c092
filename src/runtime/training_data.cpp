#include "runtime/training_data.h"

#include <algorithm>
#include <utility>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "config/plan/training_plan.h"
#include "config/plan/vocabulary_plan.h"
#include "config/settings/batch_fit.h"
#include "config/settings/data_options.h"
#include "config/settings/search_options.h"
#include "data/bytes.h"
#include "data/checks/check_report.h"
#include "data/survey.h"
#include "runtime/missing_vocabularies.h"
#include "tensors/cpu/cpu_backend.h"

namespace verso {
namespace {

std::optional<Corpus> validationCorpus(const Config& config, const TextSource& training) {
  if (config.list("valid-sets").empty() || config.amount("valid-freq").count == 0) return std::nullopt;
  const TextSource source = validationSource(config, sideCount(config));
  require<UsageError>(!source.readsStandardInput() || !training.readsStandardInput(),
                      "{} cannot be standard input, which has the training text", config.mention("valid-sets"));
  return Corpus(source);
}

/// A stream cannot be read ahead, so the lengths of its sentences are taken to be those of the validation text.
Batch validationSentences(const TrainingData& data) {
  Batch sentences{{}, std::vector<Sentences>(data.vocabularies.size())};
  for (const Example& example : data.validationExamples()) {
    sentences.lines.push_back(example.line);
    for (size_t side = 0; side < example.sides.size(); ++side) sentences.sides[side].add(example.sides[side]);
  }
  return sentences;
}

LengthLimit lengthLimitFor(const Batch& sample, const Config& config) {
  if (sample.size() > 0) return lengthLimitFor(sample);
  return sideCount(config) > 1 ? LengthLimit{config.number("max-length-factor")}
                               : LengthLimit{0, config.integer("max-length")};
}

/// A model that is tuned on a few sentences can still write what it has learnt before.
LengthLimit withRoomOfStart(const LengthLimit& limit, const std::vector<YamlEntry>& search) {
  const Config before(kTrain, search);
  if (search.empty() || (before.number("max-length-factor") == 0) != (limit.factor == 0)) return limit;
  return {std::max<double>(limit.factor, before.number("max-length-factor")),
          std::max<int64_t>(limit.extra, before.integer("max-length-extra")),
          std::max<int64_t>(limit.sourceTokens, before.integer("split-length"))};
}

void warnOfUnusedSampling(const TrainingText& text, const Vocabularies& vocabularies, const Values& paths) {
  for (size_t side = 0; side < text.alphas.size(); ++side) {
    if (text.alphas[side] != 0 && !vocabularies[side]->canSample())
      log::warn("[data] sentencepiece-alphas has no effect on {}, which is not a unigram or BPE model", paths[side]);
  }
}

/// A word vocabulary would make <unk> of nearly every word whose case has changed.
void keepCaseOfWords(TrainingText& text, const Values& paths) {
  const auto turnOff = [](int& every, const char* option) {
    if (std::exchange(every, 0) > 0) log::warn("[data] {} has no effect with a word vocabulary", option);
  };
  if (!std::ranges::all_of(paths, isSentencePiece)) turnOff(text.allCapsEvery, "all-caps-every");
  if (!isSentencePiece(paths.front())) turnOff(text.titleCaseEvery, "english-title-case-every");
}

/// What the process that has checked the corpus tells the others.
struct Checked {
  PairFilter filter;
  Values heldOut;
  CorpusProfile profile;
  Values findings;

  template <class Self, class Visit>
  static void visitFields(Self& self, const Visit& visit) {
    visit(self.filter, self.heldOut, self.profile, self.findings);
  }
};

/// The steps from the options to the batches. Only the first process has the corpus, and all get the same results.
class DataOpener {
 public:
  DataOpener(const Architecture& architecture, const RunStart& start, const DataConsumer& consumer)
      : start_(start),
        consumer_(consumer),
        opened_{.architecture = architecture},
        plan_(architecture.config()),
        text_(trainingDataSettings(config()).text) {}

  OpenedData open() {
    opened_.data.validation = validationCorpus(config(), text_.source);
    checkCorpus();
    if (consumer_.hardware) chooseVocabularies();
    openVocabularies();
    if (consumer_.hardware) chooseTraining();
    makeBatches();
    return std::move(opened_);
  }

 private:
  const Config& config() const { return opened_.architecture.config(); }
  bool isDryRun() const { return config().flag("dry-run"); }
  void setOptions(Config options) { opened_.architecture = opened_.architecture.withOptions(std::move(options)); }

  template <class Work>
  auto fromFirstProcess(const Work& work) const {
    return bytes::unpack<decltype(work())>(onFirstProcess(consumer_.processes, [&] { return bytes::pack(work()); }));
  }

  Compute compute() const {
    const double spent = fromFirstProcess([&] { return consumer_.clock.seconds(); });
    return {config(), consumer_.hardware.value(), profile_.pairs, spent};
  }

  Tokenizer tokenizerUpTo(const char* maxLength) const {
    return tokenizerFor(config(), opened_.data.vocabularies, config().integer(maxLength), cpu::coreCount());
  }

  Tokenizer trainingTokenizer() const {
    Tokenizer tokenizer = tokenizerUpTo("max-length");
    tokenizer.sources = text_.normalisedSides();
    return tokenizer;
  }

  CheckSettings checkSettings() const {
    CheckSettings settings{config().flag("clean-data"), config().integer("valid-held-out")};
    if (consumer_.hardware && plan_.isOpen("valid-held-out")) settings.heldOut.reset();
    if (opened_.data.validation || config().amount("valid-freq").count == 0) settings.heldOut = 0;
    return settings;
  }

  void checkCorpus() {
    const CheckSettings settings = checkSettings();
    const bool filters = settings.cleans || settings.heldOut != 0;
    if (text_.source.readsStandardInput()) {
      require<UsageError>(
          !consumer_.hardware,
          "{} has auto, which must read the corpus ahead, and standard input cannot be; name files, or another task",
          config().mention("task"));
      require<UsageError>(!filters, "{} must read the corpus ahead, and standard input cannot be; name files",
                          config().mention(settings.cleans ? "clean-data" : "valid-held-out"));
      return;
    }
    // A run that goes on has told its findings before.
    const bool reports = isDryRun() || !start_.hasCheckpoint();
    Checked checked = fromFirstProcess([&] {
      corpus_.emplace(text_.source.paths, corpusStorage(config()), text_.source.columns);
      if (!reports && !filters) return Checked{};
      CorpusCheck check(*corpus_, text_.source, opened_.data.validation, settings);
      const CheckReport report(check, text_.source);
      if (reports && !isDryRun()) report.log();
      Checked found{std::move(check.filter), std::move(check.heldOut), check.profile};
      for (const CheckReport::Line& line : report.lines) found.findings.push_back(line.text);
      return found;
    });
    require<UsageError>(settings.heldOut.value_or(0) == 0 || !checked.heldOut.empty(),
                        "{} needs more distinct pairs than the corpus has; set it to 0",
                        config().mention("valid-held-out"));
    if (filters) text_.filter = std::make_shared<PairFilter>(std::move(checked.filter));
    if (!checked.heldOut.empty()) opened_.data.validation.emplace(checked.heldOut, text_.source.sides());
    if (!settings.heldOut) plan_.choose("valid-held-out", checked.heldOut.size() / text_.source.sides());
    profile_ = checked.profile;
    opened_.findings = std::move(checked.findings);
  }

  void chooseVocabularies() {
    planVocabularies(plan_, profile_, compute(), !start_.model.empty());
    setOptions(plan_.config());
  }

  void openVocabularies() {
    const Architecture& architecture = opened_.architecture;
    TrainingData& data = opened_.data;
    const VocabularyPlan wanted = vocabularyPlan(config(), start_, text_);
    MissingVocabularies missing(config(), wanted, start_, architecture.vocabularies(wanted.paths).growsWithoutFile);
    require<UsageError>(!isDryRun() || missing.paths().empty() || consumer_.processes.count() == 1,
                        "{} is missing; a dry run can build it only without a launcher",
                        join(missing.paths(), " and "));
    const Values files =
        fromFirstProcess([&] { return missing.build(corpus_ ? &*corpus_ : nullptr, text_, consumer_.folder); });
    data.vocabularies = loadVocabularies(architecture.vocabularies(files));
    opened_.builtVocabularies = missing.paths();
    opened_.architecture = architecture.withVocabularies(isDryRun() ? wanted.paths : files, data.vocabularies);
    architecture.requireOwnVocabularies();

    data.validationTokenizer = tokenizerUpTo("valid-max-length");
    if (config().flag("growing-vocabulary")) {
      const GrowthSettings growth{config().integer("growing-min-count"), config().integer("growing-steps-to-live")};
      data.growing = std::make_shared<GrowingVocabulary>(*data.vocabularies[0], growth);
      data.validationTokenizer.vocabularies[0] = data.growing;
    }
  }

  void chooseTraining() {
    const TrainingData& data = opened_.data;
    TextSize size = fromFirstProcess([&] {
      const EncodedRecords sample = sampleOf(corpus_.value(), text_, trainingTokenizer());
      require(sample.sentences.size() > 0, "no line of {} is usable{}", text_.source.paths.front(),
              sample.notices.empty() ? "; raise max-length, or set max-length-crop"
                                     : ", such as " + sample.notices.front().message);
      return TextSize::of(sample.sentences, profile_.pairs, data.vocabularies);
    });
    for (const Example& example : data.validationExamples()) size.validationLabels += std::ssize(example.sides.back());
    plan_.goOnWith(config());
    planTraining(plan_, size, consumer_.hardware.value(), compute(), !start_.model.empty());
    setOptions(plan_.config());
    opened_.planned = plan_.choices();
    opened_.plan = plan_.text();
  }

  void makeBatches() {
    TrainingData& data = opened_.data;
    TrainingDataSettings settings = trainingDataSettings(config());
    settings.text.filter = text_.filter;
    warnOfUnusedSampling(settings.text, data.vocabularies, config().list("vocabs"));
    keepCaseOfWords(settings.text, config().list("vocabs"));
    settings.fit = batchFit(config(), data.vocabularies, consumer_.ranks);
    const Tokenizer tokenizer = trainingTokenizer();
    const LengthLimit limit = fromFirstProcess([&] {
      if (!corpus_) return lengthLimitFor(validationSentences(data), config());
      const EncodedRecords sample = sampleOf(*corpus_, settings.text, tokenizer);
      if (!isDryRun()) logSurvey(sample, settings.text, tokenizer);
      return lengthLimitFor(sample.sentences, config());
    });
    data.batches =
        std::make_unique<TrainingBatches>(std::move(corpus_), tokenizer, settings, consumer_.processes, consumer_.stop);
    setOptions(withLengthLimit(config(), withRoomOfStart(limit, opened_.architecture.storedSearch())).without("task"));
  }

  const RunStart& start_;
  const DataConsumer& consumer_;
  OpenedData opened_;
  Plan plan_;
  TrainingText text_;
  std::optional<ChunkedCorpus> corpus_;
  CorpusProfile profile_;
};

}  // namespace

OpenedData openTrainingData(const Architecture& architecture, const RunStart& start, const DataConsumer& consumer) {
  return DataOpener(architecture, start, consumer).open();
}

}  // namespace verso
