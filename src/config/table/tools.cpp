#include "config/table/topics.h"

namespace verso {
namespace {

using enum Kind;

constexpr Option kTools[] = {
    {"runs,m", Path, ".", kReport | kList | kPositional | kModelOrFolder,
     "Models, their folders, or their .metrics.jsonl files"},
    {"output,o", Path, "report.html", kReport | kWritten, "The page to write, or stdout"},
    {"x-axis", Text, "updates", kReport, "What the curves are drawn over", "updates|tokens|time"},
    {"model,m", Path, "model.npz", kInspect | kPositional | kModelPath,
     "A model, a folder for its best model, or the .optimizer.npz of a checkpoint"},
    {"tensors", Flag, "false", kInspect, "List each tensor with its shape and the range of its values"},
    {"test-sets,t", Path, "", kEvaluate | kList,
     "The source and its reference translation. Without a model, the reference is enough"},
    {"models,m", Path, "", kEvaluate | kList | kModelPath,
     "Models, or folders for their best models. Each is scored alone"},
    {"input,i", Path, "", kEvaluate | kList, "Files of translations to score, or stdin"},
    {"beam-size,b", Positive, "", kEvaluate | kList, "Width of the beam; the model's own without it"},
    {"normalize,n", Number, "", kEvaluate | kList,
     "The power of the length that scores are divided by; the model's own without it"},
    {"tokenize", Text, "auto", kEvaluate,
     "What BLEU counts as a word, by sacreBLEU's names; auto goes by the reference's script",
     "auto|13a|intl|zh|char|none"},
    {"format", Text, "text", kEvaluate, "With json, each system gets one line of JSON", "text|json"},
    {"max-size,m", Count, "0", kVocab, "The most tokens to keep, with </s> and <unk>; 0 keeps all"},
    {"shell", Text, "bash", kCompletion | kPositional, "The shell that the script is for", "bash|zsh"},
    {"format", Text, "markdown", kManual | kPositional, "What the reference is written in", "markdown|man"},
};

}  // namespace

std::vector<Topic> toolTopics() {
  return {{"Tools", kTools}};
}

}  // namespace verso
