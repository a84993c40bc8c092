#include "runtime/training_data.h"

#include <algorithm>
#include <utility>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "config/settings/batch_fit.h"
#include "config/settings/data_options.h"
#include "config/settings/search_options.h"
#include "data/bytes.h"
#include "data/survey.h"
#include "runtime/missing_vocabularies.h"
#include "tensors/cpu/cpu_backend.h"

namespace verso {
namespace {

/// No path holds this byte, so it can separate paths on their way to the other processes.
constexpr std::string_view kPathSeparator("\0", 1);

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

}  // namespace

OpenedData openTrainingData(const Architecture& architecture, const RunStart& start, const DataConsumer& consumer) {
  const Config& config = architecture.config();
  TrainingDataSettings settings = trainingDataSettings(config);
  const TextSource& source = settings.text.source;
  const VocabularyPlan plan = vocabularyPlan(config, start, settings.text);
  MissingVocabularies missing(config, plan, start, architecture.vocabularies(plan.paths).growsWithoutFile);
  const bool isDryRun = config.flag("dry-run");
  require<UsageError>(!isDryRun || missing.paths().empty() || consumer.processes.count() == 1,
                      "{} is missing; a dry run can build it only without a launcher", join(missing.paths(), " and "));

  TrainingData data{.validation = validationCorpus(config, source)};
  std::optional<ChunkedCorpus> corpus;
  const std::string placed = onFirstProcess(consumer.processes, [&] {
    if (!source.readsStandardInput()) corpus.emplace(source.paths, corpusStorage(config), source.columns);
    return join(missing.build(corpus ? &*corpus : nullptr, settings.text, consumer.folder), kPathSeparator);
  });
  const std::vector<std::string_view> names = splitAt(placed, kPathSeparator);
  const Values files(names.begin(), names.end());
  data.vocabularies = loadVocabularies(architecture.vocabularies(files));
  const Architecture sized = architecture.withVocabularies(isDryRun ? plan.paths : files, data.vocabularies);
  sized.requireOwnVocabularies();

  const auto tokenizerUpTo = [&](const char* maxLength) {
    return tokenizerFor(config, data.vocabularies, config.integer(maxLength), cpu::coreCount());
  };
  data.validationTokenizer = tokenizerUpTo("valid-max-length");
  if (config.flag("growing-vocabulary")) {
    const GrowthSettings growth{config.integer("growing-min-count"), config.integer("growing-steps-to-live")};
    data.growing = std::make_shared<GrowingVocabulary>(*data.vocabularies[0], growth);
    data.validationTokenizer.vocabularies[0] = data.growing;
  }
  warnOfUnusedSampling(settings.text, data.vocabularies, plan.paths);
  keepCaseOfWords(settings.text, plan.paths);
  settings.fit = batchFit(config, data.vocabularies, consumer.ranks);
  Tokenizer tokenizer = tokenizerUpTo("max-length");
  tokenizer.sources = settings.text.normalisedSides();
  const auto limit = bytes::unpack<LengthLimit>(onFirstProcess(consumer.processes, [&] {
    if (!corpus) return bytes::pack(lengthLimitFor(validationSentences(data), config));
    const EncodedRecords sample = sampleOf(*corpus, settings.text, tokenizer);
    if (!isDryRun) logSurvey(sample, settings.text, tokenizer);
    return bytes::pack(lengthLimitFor(sample.sentences, config));
  }));
  data.batches =
      std::make_unique<TrainingBatches>(std::move(corpus), tokenizer, settings, consumer.processes, consumer.stop);
  Architecture limited = sized.withOptions(withLengthLimit(sized.config(), withRoomOfStart(limit, architecture.storedSearch())));
  return {std::move(data), std::move(limited), missing.paths()};
}

}  // namespace verso
