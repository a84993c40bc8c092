#include "config/settings/vocabulary_options.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "config/settings/architecture.h"
#include "package/decoder_config.h"

namespace verso {
namespace {

Values besideCorpus(const TextSource& source) {
  require<UsageError>(!source.readsStandardInput(), "training from standard input needs --vocabs");
  Values paths;
  for (size_t side = 0; side < source.sides(); ++side) {
    const std::string& corpus = source.pathOf(source.fieldOf(side));
    paths.push_back(corpus + ".yml");
    for (const char* extension : {".yaml", ".json"}) {
      if (!fileExists(paths.back()) && fileExists(corpus + extension)) paths.back() = corpus + extension;
    }
  }
  return paths;
}

/// A resumed run has its own copy of a vocabulary that has been deleted since.
Values withCopiesOfMissing(Values paths, const RunStart& start) {
  if (!start.hasCheckpoint()) return paths;
  const Values copies = DecoderConfig{start.model, paths}.vocabulariesBeside(RunFiles(start.model));
  for (size_t side = 0; side < paths.size(); ++side) {
    if (!fileExists(paths[side]) && !copies[side].empty()) paths[side] = copies[side];
  }
  return paths;
}

/// Tied embeddings need one vocabulary for all sides, which Marian's files beside the corpus are not. Those that are
/// there already, and of one size, were meant for it.
bool needsSharedVocabulary(const Config& config, const TextSource& source) {
  const bool isTied = config.flag("tied-embeddings-all") || config.flag("tied-embeddings-src");
  if (!isTied || !config.list("vocabs").empty()) return false;
  const Values paths = besideCorpus(source);
  if (std::ranges::count(paths, paths[0]) == std::ssize(paths)) return false;
  if (!std::ranges::all_of(paths, fileExists)) return true;
  std::set<int> sizes;
  for (size_t side = 0; side < paths.size(); ++side)
    sizes.insert(loadVocabulary(paths[side], wantedVocabularySize(config, side))->size());
  return sizes.size() > 1;
}

/// Text in pieces, or with annotations that count its words, must not be split again.
Values sharedVocabulary(const Config& config, const TrainingText& text) {
  const bool keepsWords = config.flag("no-spm-encode") || text.alignmentField || text.weighsWords;
  const RunFiles run(config.text("model"));
  // NOLINTNEXTLINE(modernize-return-braced-init-list) Braces would make a list of the two.
  return Values(sideCount(config), run.vocabulary(keepsWords ? "vocab.yml" : "vocab.spm", 0));
}

Values vocabularyPaths(const Config& config, const RunStart& start, const TrainingText& text) {
  const TextSource& source = text.source;
  const Values& given = config.list("vocabs");
  const bool isOpen = given.empty() || config.isFromPreset("vocabs");
  const bool keepsTokens = start.continuesModel() || (!start.model.empty() && config.list("pretrained-vocabs").empty());
  if (isOpen && keepsTokens) {
    if (Values own = vocabulariesOf(RunFiles(start.model)); own.size() == sideCount(config)) return own;
  }
  if (given.empty())
    return needsSharedVocabulary(config, source) ? sharedVocabulary(config, text) : besideCorpus(source);
  // The columns of a TSV file may share one.
  return given.size() == 1 && source.columns > 0 ? Values(source.sides(), given[0]) : oneForEachSide(config, "vocabs");
}

void checkGrowth(const Config& config, const Values& paths) {
  const std::string option = config.mention("growing-vocabulary");
  require<UsageError>(sideCount(config) > 1, "{} adds source words, but type {} has no source", option,
                      config.text("type"));
  require<UsageError>(!isSentencePiece(paths[0]), "{} adds words, so the source's vocabulary cannot be SentencePiece's",
                      option);
  require<UsageError>(!config.flag("tied-embeddings-all") && !config.flag("tied-embeddings-src"),
                      "{} needs a source table of its own; turn off tied-embeddings-src and tied-embeddings-all",
                      option);
}

/// Options that change the pieces of a sentence do not go with text or annotations that have fixed them.
void checkPieces(const Config& config, const Values& paths, const TrainingText& text) {
  if (std::none_of(paths.begin(), paths.end(), isSentencePiece)) return;
  const bool samples = std::any_of(text.alphas.begin(), text.alphas.end(), [](float alpha) { return alpha > 0; });
  const bool readsPieces = config.flag("no-spm-encode");
  require<UsageError>(!readsPieces || !samples, "{} splits text into pieces, so it cannot go with no-spm-encode",
                      config.mention("sentencepiece-alphas"));
  const bool countsPieces = text.alignmentField || text.weighsWords;
  for (const char* option : {"all-caps-every", "english-title-case-every"}) {
    require<UsageError>(config.integer(option) == 0 || !(readsPieces || countsPieces),
                        "{} changes a sentence's pieces, so it cannot go with {}", config.mention(option),
                        readsPieces ? "no-spm-encode" : "alignments or word weights");
  }
}

}  // namespace

VocabularyPlan vocabularyPlan(const Config& config, const RunStart& start, const TrainingText& text) {
  // Text from standard input, or in pieces, cannot make a vocabulary, so one that lies there must be meant for it.
  const bool canBuild = !text.source.readsStandardInput() && !config.flag("no-spm-encode");
  VocabularyPlan plan{withCopiesOfMissing(vocabularyPaths(config, start, text), start)};
  plan.buildsOwn = start.kind == RunStart::Kind::Fresh && canBuild &&
                   (config.isFromPreset("vocabs") || needsSharedVocabulary(config, text.source));
  if (config.flag("growing-vocabulary")) checkGrowth(config, plan.paths);
  checkPieces(config, plan.paths, text);
  return plan;
}

VocabularyRecipe vocabularyRecipe(const Config& config, const Values& paths, const std::string& path, int cores) {
  require(!config.flag("no-spm-encode") || !isSentencePiece(path),
          "{} is missing; no-spm-encode needs the vocabulary that made the pieces", path);
  VocabularyRecipe recipe{0, config.text("sentencepiece-options"), config.integer("sentencepiece-max-lines"),
                          std::stoull(config.text("seed"))};
  recipe.boundsSample = !config.isSet("sentencepiece-max-lines");
  recipe.threads = config.integer("cpu-threads") > 0 ? config.integer("cpu-threads") : cores;
  const Values& types = config.list("vocab-types");
  require<UsageError>(types.empty() || types.size() == paths.size(), "{} needs one value for each of the {} sides",
                      config.mention("vocab-types"), paths.size());
  std::set<std::string> ownTypes;
  for (size_t side = 0; side < paths.size(); ++side) {
    if (paths[side] != path) continue;
    recipe.size = std::max(recipe.size, wantedVocabularySize(config, side));
    if (!types.empty()) ownTypes.insert(types[side]);
  }
  require<UsageError>(ownTypes.size() < 2, "{} differs for sides that share {}", config.mention("vocab-types"), path);
  require<UsageError>(ownTypes.empty() || isSentencePiece(path), "{} needs a vocabulary named .spm, but got {}",
                      config.mention("vocab-types"), path);
  recipe.ofCharacters = ownTypes.contains("characters");
  if (ownTypes.contains("bpe")) recipe.sentencePieceOptions.insert(0, "--model_type=bpe ");
  return recipe;
}

}  // namespace verso
