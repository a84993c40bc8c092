#include "cli/table/topics.h"

namespace verso::cli {
namespace {

using enum Kind;

constexpr Option kData[] = {
    {"train-sets,t", Path, "", kTrain | kScore | kList,
     "Source and target text, plain or gzipped, one sentence on each line"},
    {"vocabs,v", Path, "", kAll | kList,
     "Source and target vocabularies (.spm, .yml, .json or a list of words). Training builds those that are missing"},
    {"sentencepiece-options", Text, "", kTrain, "More arguments for SentencePiece's trainer"},
    {"sentencepiece-max-lines", Count, "2000000", kTrain,
     "Lines sampled to build a SentencePiece vocabulary; 0 takes all"},
    {"data-threads", Positive, "8", kAll, "The most threads that tokenise"},
    {"max-length", Positive, "50", kTrain, "Skip pairs with a longer side, in tokens with </s>"},
    {"max-length", Positive, "1000", kDecode | kScore, "Crop longer sentences, in tokens with </s>"},
    {"max-length-crop", Flag, "false", kTrain, "Crop such pairs instead"},
    {"max-length-crop", Flag, "false", kDecode | kScore, "Crop without a warning"},
    {"mini-batch", Positive, "64", kTrain | kScore, "Sentences in a batch"},
    {"mini-batch", Positive, "1", kDecode, "Sentences in a batch"},
    {"mini-batch-words", Count, "0", kAll, "Source tokens in a batch, in place of a number of sentences"},
    {"maxi-batch", Positive, "100", kTrain | kScore, "Read and sort this many times mini-batch sentences together"},
    {"maxi-batch", Positive, "1", kDecode, "Read and sort this many times mini-batch sentences together"},
    {"maxi-batch-sort", Text, "trg", kTrain | kScore, "The side whose length they are sorted by", "none|src|trg"},
    {"maxi-batch-sort", Text, "none", kDecode, "The side whose length they are sorted by", "none|src|trg"},
    {"shuffle", Text, "data", kTrain, "What is shuffled in each epoch", "data|batches|none"},
    {"no-shuffle", Flag, "false", kTrain, "The same as --shuffle none"},
    {"workspace,w", Integer, "2048", kAll | kNoEffect},
    {"shuffle-in-ram", Flag, "false", kTrain | kNoEffect},
    {"tempdir,T", Text, "/tmp", kTrain | kNoEffect},
    {"sqlite", Text, "", kTrain | kNoEffect, "", "", "temporary"},
    {"sqlite-drop", Flag, "false", kTrain | kNoEffect},
    {"mini-batch-fit-step", Count, "10", kTrain | kNoEffect},
    {"mini-batch-round-up", Flag, "true", kTrain | kNoEffect},
    {"data-weighting-type", Text, "sentence", kTrain | kNoEffect},
    {"tsv-fields", Count, "0", kAll | kNoEffect},
    {"right-left", Flag, "false", kAll | kStored, "The model reads and writes every sentence backwards"},
    {"input-types", Text, "", kAll | kStored | kList | kRefused},
    {"input-reorder", Count, "", kAll | kList | kRefused},
    {"input-join-fields", Flag, "false", kAll | kRefused},
    {"tsv", Flag, "false", kAll | kRefused},
    {"no-spm-encode", Flag, "false", kTrain | kDecode | kRefused},
    {"no-spm-decode", Flag, "false", kDecode | kRefused},
    {"sentencepiece-alphas", Number, "", kTrain | kList | kRefused},
    {"all-caps-every", Count, "0", kTrain | kRefused},
    {"english-title-case-every", Count, "0", kTrain | kRefused},
    {"mini-batch-fit", Flag, "false", kTrain | kRefused},
    {"mini-batch-warmup", Amount, "0", kTrain | kRefused},
    {"mini-batch-track-lr", Flag, "false", kTrain | kRefused},
    {"guided-alignment", Text, "none", kTrain | kRefused},
    {"data-weighting", Text, "", kTrain | kRefused},
};

}  // namespace

std::vector<Topic> dataTopics() {
  return {{"Data and batches", kData}};
}

}  // namespace verso::cli
