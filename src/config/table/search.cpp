#include "config/table/topics.h"

namespace verso {
namespace {

using enum Kind;

constexpr Option kSearch[] = {
    {"models,m", Path, "", kDecode | kList | kModelPath,
     "The model file, or a folder for its best model; several make an ensemble"},
    {"weights", Number, "", kDecode | kList, "Multiplies the log-probabilities of each model; 1 without it"},
    {"input,i", Path, "stdin", kDecode | kList, "The text to translate, one file for each source"},
    {"output,o", Path, "stdout", kDecode | kScore | kWritten, "Where the results go; gzipped if the name ends in .gz"},
    {"beam-size,b", Positive, "12", kTrain | kDecode, "Width of the beam. With output-sampling, the default is 1"},
    {"normalize,n", Number, "1", kTrain | kDecode, "Rank translations by their score over their length to this power",
     "", "1"},
    {"word-penalty", Number, "0", kTrain | kDecode, "Subtracted from the score for each token"},
    {"max-length-factor", Magnitude, "3", kTrain | kDecode,
     "A translation has at most this many times the tokens of its source. Unless it is given, training chooses it"},
    {"max-length-extra", Count, "0", kTrain | kDecode,
     "And this many tokens more, which is all the limit of a language model. Training chooses it with the factor"},
    {"split-length", Count, "0", kTrain | kDecode,
     "decode takes a line of more tokens sentence by sentence. Unless it is given, training chooses it; 0 leaves it to "
     "max-length"},
    {"allow-unk", Flag, "false", kTrain | kDecode, "Translations may hold <unk>"},
    {"allow-special", Flag, "false", kDecode, "Translations may hold control bytes"},
    {"skip-cost", Flag, "false", kDecode, "Search on logits, without the softmax; meant for a beam of 1"},
    {"force-decode", Flag, "false", kDecode, "One more input holds the start of each translation"},
    {"output-sampling", Text, "", kDecode | kList,
     "Draw tokens at random: full, topk K, nucleus P or epsilon E, and then a temperature", "", "full 1"},
    {"shortlist", Text, "", kDecode | kList,
     "Consider only likely tokens: a lexical table, then first, best, threshold and a prefix to dump it to"},
    {"n-best", Flag, "false", kDecode, "Print the whole beam, with scores"},
    {"n-best", Flag, "false", kTrain, "Files of validation's translations get the whole beam, with scores"},
    {"n-best", Flag, "false", kScore, "The last file is an n-best list; print it with one more feature"},
    {"n-best-feature", Text, "Score", kScore, "The name of that feature"},
    {"alignment", Text, "", kDecode | kScore, "Print word alignments: hard, soft, or the links above a threshold", "",
     "hard"},
    {"word-scores", Flag, "false", kDecode | kScore, "Print each token's log-probability"},
    {"word-scores", Flag, "false", kTrain, "Files of validation's translations get each token's log-probability"},
    {"normalize,n", Flag, "false", kScore, "Divide each score by the number of target tokens"},
    {"summary", Text, "", kScore, "Print one cost for the whole corpus",
     "ce-sum|ce-mean-words|ce-mean|cross-entropy|perplexity|", "cross-entropy"},
    {"stat-freq", Period, "0", kDecode, "Log the speed after this many batches"},
    {"model-mmap", Flag, "false", kDecode | kNoEffect},
    // These two matter only with a packed gemm-type.
    {"optimize", Flag, "false", kDecode | kScore | kNoEffect},
    {"quantize-range", Number, "0", kDecode | kScore | kNoEffect},
    {"gemm-type,g", Text, "float32", kDecode | kScore | kRefused},
    {"output-approx-knn", Count, "", kDecode | kList | kRefused, "", "", "100 1024"},
    {"encryption-key-path", Text, "", kDecode | kRefused},
};

}  // namespace

std::vector<Topic> searchTopics() {
  return {{"Search and output", kSearch}};
}

}  // namespace verso
