#include "cli/table/topics.h"

namespace verso::cli {
namespace {

using enum Kind;

constexpr Option kSearch[] = {
    {"models,m", Path, "", kDecode | kList, "The model file"},
    {"input,i", Path, "stdin", kDecode | kList, "The text to translate"},
    {"output,o", Path, "stdout", kDecode | kScore, "Where the results go; gzipped if the name ends in .gz"},
    {"beam-size,b", Positive, "12", kTrain | kDecode, "Width of the beam"},
    {"normalize,n", Number, "0", kTrain | kDecode, "Rank translations by their score over their length to this power",
     "", "1"},
    {"word-penalty", Number, "0", kTrain | kDecode, "Subtracted from the score for each token"},
    {"max-length-factor", Magnitude, "3", kTrain | kDecode,
     "A translation has at most this many times the tokens of its source"},
    {"allow-unk", Flag, "false", kTrain | kDecode, "Translations may hold <unk>"},
    {"allow-special", Flag, "false", kDecode, "Translations may hold control bytes"},
    {"n-best", Flag, "false", kDecode, "Print the whole beam, with scores"},
    {"alignment", Text, "", kDecode | kScore, "Print word alignments: hard, soft, or the links above a threshold", "",
     "hard"},
    {"word-scores", Flag, "false", kDecode | kScore, "Print each token's log-probability"},
    {"normalize,n", Flag, "false", kScore, "Divide each score by the number of target tokens"},
    {"summary", Text, "", kScore, "Print one cost for the whole corpus",
     "ce-sum|ce-mean-words|ce-mean|cross-entropy|perplexity|", "cross-entropy"},
    {"model-mmap", Flag, "false", kDecode | kNoEffect},
    {"stat-freq", Text, "0", kDecode | kNoEffect},
    {"quantize-range", Number, "0", kDecode | kScore | kNoEffect},
    {"n-best-feature", Text, "Score", kScore | kNoEffect},
    {"n-best", Flag, "false", kTrain | kScore | kRefused},
    {"word-scores", Flag, "false", kTrain | kRefused},
    {"force-decode", Flag, "false", kDecode | kRefused},
    {"skip-cost", Flag, "false", kDecode | kRefused},
    {"shortlist", Text, "", kDecode | kList | kRefused},
    {"weights", Number, "", kDecode | kList | kRefused},
    {"output-sampling", Text, "", kDecode | kList | kRefused, "", "", "full 1"},
    {"output-approx-knn", Count, "", kDecode | kList | kRefused, "", "", "100 1024"},
    {"optimize", Flag, "false", kDecode | kScore | kRefused},
    {"gemm-type,g", Text, "float32", kDecode | kScore | kRefused},
    {"encryption-key-path", Text, "", kDecode | kRefused},
};

}  // namespace

std::vector<Topic> searchTopics() {
  return {{"Search and output", kSearch}};
}

}  // namespace verso::cli
