#include "cli/training_data.h"

#include <algorithm>

#include "cli/data_options.h"
#include "common/error.h"

namespace verso::cli {

namespace {

/// Without the option, each training file has a vocabulary beside it.
void nameVocabularies(Config& config) {
  if (!config.list("vocabs").empty()) return;
  Values paths;
  for (const std::string& corpus : config.list("train-sets")) {
    paths.push_back(corpus + ".yml");
    for (const char* extension : {".yaml", ".json"}) {
      if (!fileExists(paths.back()) && fileExists(corpus + extension)) paths.back() = corpus + extension;
    }
  }
  config.set("vocabs", paths, "");
}

/// A path that several streams share gets one vocabulary from all their text.
void buildMissingVocabularies(const Config& config, const Corpus& corpus, const std::string& trainedModel,
                              bool skipsSource) {
  const Values& paths = oneForEachStream(config, "vocabs");
  for (const std::string& path : paths) {
    if (fileExists(path) || (skipsSource && &path == &paths.front())) continue;
    // A new vocabulary would give other ids to the tokens that the model knows.
    require(trainedModel.empty(), "{} is missing; {} needs the vocabulary that it was trained with", path,
            trainedModel);
    requireWritable(path);
    VocabularyRecipe recipe{0, config.text("sentencepiece-options"), config.integer("sentencepiece-max-lines"),
                            std::stoull(config.text("seed"))};
    std::vector<std::string_view> lines;
    for (size_t stream = 0; stream < paths.size(); ++stream) {
      if (paths[stream] != path) continue;
      recipe.size = std::max(recipe.size, wantedVocabularySize(config, stream));
      for (int64_t line = 0; line < corpus.size(); ++line) lines.push_back(corpus.text(line, stream));
    }
    buildVocabulary(path, std::move(lines), recipe);
  }
}

}  // namespace

TrainingData openTrainingData(Config& config, Architecture& architecture, const std::string& trainedModel,
                              const DataConsumer& /*consumer*/) {
  const TextSource source = textSource(config, "train-sets", textStreams(config));
  nameVocabularies(config);
  const bool grows = config.flag("growing-vocabulary");
  require<UsageError>(!grows || extensionOf(config.list("vocabs")[0]) != ".spm",
                      "{} adds words, so the source's vocabulary cannot be SentencePiece's",
                      config.mention("growing-vocabulary"));
  require<UsageError>(!grows || !(config.flag("tied-embeddings-all") || config.flag("tied-embeddings-src")),
                      "{} needs a source table of its own; turn off tied-embeddings-src and tied-embeddings-all",
                      config.mention("growing-vocabulary"));

  TrainingData data;
  if (!config.list("valid-sets").empty() && config.amount("valid-freq").count > 0)
    data.validation.emplace(textSource(config, "valid-sets", textStreams(config)));
  Corpus corpus(source);
  buildMissingVocabularies(config, corpus, trainedModel, architecture.growsWithoutFile());
  data.vocabularies = architecture.loadVocabularies();
  data.validationTokenizer = tokenizerFor(config, data.vocabularies, config.integer("valid-max-length"));
  if (grows) {
    const GrowthSettings growth{config.integer("growing-min-count"), config.integer("growing-steps-to-live")};
    data.growing = std::make_shared<GrowingVocabulary>(*data.vocabularies[0], growth);
    data.validationTokenizer.vocabularies[0] = data.growing;
  }

  const auto shuffle = config.choice<Shuffle>(
      "shuffle", {{"data", Shuffle::Data}, {"batches", Shuffle::Batches}, {"none", Shuffle::Nothing}});
  data.batches = std::make_unique<TrainingBatches>(
      std::move(corpus), tokenizerFor(config, data.vocabularies, config.integer("max-length")),
      TrainingDataSettings{batchingSettings(config), config.flag("no-shuffle") ? Shuffle::Nothing : shuffle,
                           config.flag("max-length-crop")});
  return data;
}

}  // namespace verso::cli
