#include "config/plan/vocabulary_plan.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/text.h"
#include "config/settings/data_options.h"
#include "config/settings/model_type.h"
#include "package/run_files.h"

namespace verso {
namespace {

constexpr double kLeastSharedLetters = 0.4;
/// Where a line is a word or two, each word is seen about once, and only its characters can be learnt.
constexpr double kMostTermsOfAWordList = 2.5;
constexpr double kMostBytesOfAWordList = 32;  ///< A sentence of Thai may have no space either.
constexpr int kRoomForCharacters = 8000;
/// SentencePiece learns from about a byte of text for this much of the arithmetic of training.
constexpr double kFlopsPerVocabularyByte = 1e6;

/// More text has more pieces that are frequent enough to learn. More pieces cost time in the output layer.
int piecesFor(double bytes, double flops) {
  const double byText = 3 * std::sqrt(bytes);
  const double byTime = 5000 * std::pow(flops / 2e13, 0.2);
  return static_cast<int>(roughly(std::clamp(std::min(byText, byTime), 1000.0, 32000.0)));
}

struct SideChoice {
  std::string file;
  bool ofCharacters = false;
  int pieces = 0;

  std::string text() const { return ofCharacters ? "characters" : fmt::format("up to {} pieces", withCommas(pieces)); }
};

/// A vocabulary must not take most of a budget of seconds.
void limitSample(Plan& plan, const CorpusProfile& corpus, const Compute& compute) {
  constexpr double kLeastLines = 1000;
  const double bytes = 0.2 * compute.flops / kFlopsPerVocabularyByte;
  const double lines = std::max(bytes / std::max(corpus.source.bytes + corpus.target.bytes, 1.0), kLeastLines);
  if (compute.hasBudget && bytes < 2e6 && lines < static_cast<double>(corpus.pairs))
    plan.choose("sentencepiece-max-lines", std::llround(roughly(lines)));
}

}  // namespace

void planVocabularies(Plan& plan, const CorpusProfile& corpus, const Compute& compute, bool isPretrained) {
  const Config& config = plan.config();
  const size_t sides = sideCount(config);
  require<UsageError>(sides > 1 || !plan.isOpen("type") || corpus.shareWithTabs < 0.9,
                      "{} has tab-separated columns; add --tsv to train on them as pairs, or --type lm-transformer for "
                      "a language model",
                      config.text("train-sets"));
  if (isPretrained) return plan.explain("Vocabulary", "the starting model's", "its weights belong to those tokens");

  const TrainingText text = trainingText(config, sides);
  if (plan.isOpen("vocabs") && (config.flag("no-spm-encode") || text.alignmentField || text.weighsWords)) {
    plan.choose("vocabs", Values(sides, RunFiles(config.text("model")).vocabulary("vocab.yml", 0)));
    plan.choose("tied-embeddings-all", true);
    return plan.explain("Vocabulary", "all words",
                        "the text is in pieces already, or has annotations that count its words");
  }

  const auto isWordList = [](const CorpusProfile::Side& side) {
    return side.terms <= kMostTermsOfAWordList && side.bytes <= kMostBytesOfAWordList;
  };
  const auto bytesOf = [&](const CorpusProfile::Side& side) { return side.bytes * static_cast<double>(corpus.pairs); };
  const bool areAlike =
      corpus.sharedLetters >= kLeastSharedLetters && isWordList(corpus.source) == isWordList(corpus.target);
  const Values& given = config.list("vocabs");
  const bool isTied = config.flag("tied-embeddings-all") || config.flag("tied-embeddings-src");
  const bool shares = plan.isOpen("vocabs")
                          ? sides == 1 || areAlike || isTied
                          : std::ranges::count(given, given.empty() ? "" : given[0]) == std::ssize(given);
  const auto choiceFor = [&](const char* file, const CorpusProfile::Side& side) -> SideChoice {
    const double bytes = shares ? bytesOf(corpus.source) + bytesOf(corpus.target) : bytesOf(side);
    return {shares ? "vocab.spm" : file, isWordList(side),
            isWordList(side) ? kRoomForCharacters : piecesFor(bytes, compute.flops)};
  };
  const SideChoice target = choiceFor("target.spm", corpus.target);
  const SideChoice source = shares ? target : choiceFor("source.spm", corpus.source);
  const auto forEachSide = [&](const auto& valueOf) {
    Values values(sides, valueOf(source));
    values.back() = valueOf(target);
    return values;
  };

  const RunFiles run(config.text("model"));
  const bool isNew = plan.isOpen("vocabs") || std::ranges::all_of(given, [](const std::string& path) {
                       return isSentencePiece(path) && !fileExists(path);
                     });
  if (sides > 1) plan.choose("tied-embeddings-all", shares);
  if (!isNew)
    return plan.explain("Vocabulary", shares ? "one for all sides" : "one for each side", "vocabs names them");
  plan.choose("vocabs", forEachSide([&](const SideChoice& side) { return run.vocabulary(side.file, 0); }));
  // Opposite a list of words stand symbols such as phones. BPE gives each its piece, where a unigram model misses some.
  const std::string ofPieces = source.ofCharacters || target.ofCharacters ? "bpe" : "unigram";
  plan.choose("vocab-types",
              forEachSide([&](const SideChoice& side) { return side.ofCharacters ? "characters" : ofPieces; }));
  plan.choose("dim-vocabs", forEachSide([](const SideChoice& side) { return std::to_string(side.pieces); }));
  limitSample(plan, corpus, compute);

  const std::string choice =
      shares ? target.text() + (sides > 1 ? ", shared by the sides" : "")
             : fmt::format("{} for the source, and {} for the target", source.text(), target.text());
  plan.explain("Vocabulary", choice,
               source.ofCharacters || target.ofCharacters
                   ? "lines of a word or two are learnt by their characters"
                   : fmt::format("the size suits {} of text and the time{}",
                                 megabytes(std::llround(bytesOf(corpus.source) + bytesOf(corpus.target))),
                                 sides == 1 ? ""
                                 : areAlike ? ", and the sides have the same script"
                                            : ", and the sides' scripts differ"));
}

}  // namespace verso
