#include "config/table/topics.h"

namespace verso {
namespace {

using enum Kind;

constexpr Option kData[] = {
    {"train-sets,t", Path, "", kTrain | kScore | kList,
     "Source and target text, one sentence on each line, or one TSV file; plain, gzip or zstd, or stdin"},
    {"vocabs,v", Path, "", kTrain | kList,
     "Source and target vocabularies (.spm, .yml, .json or a list of words). Those that are missing are built"},
    {"vocabs,v", Path, "", kDecode | kScore | kEvaluate | kList,
     "Source and target vocabularies. Without it, those in the model's folder that its .decoder.yml names"},
    {"sentencepiece-options", Text, "", kTrain,
     "More arguments for SentencePiece's trainer, which win over Verso's own"},
    {"sentencepiece-max-lines", Count, "2000000", kTrain,
     "Lines sampled to build a SentencePiece vocabulary; 0 takes all. Unless it is given, the sample also ends at 400 "
     "bytes for each piece"},
    {"vocab-types", Text, "", kTrain | kList,
     "For each side, the kind of a new SentencePiece vocabulary; unigram without it", "unigram|bpe|characters"},
    {"clean-data", Flag, "false", kTrain,
     "Leave out copies, swapped, slipped and unrelated pairs, wild length ratios, and pairs of the validation text"},
    {"data-threads", Positive, "8", kAll, "The most threads that tokenise"},
    {"max-length", Positive, "50", kTrain, "Skip pairs with a longer side, in tokens with </s>"},
    {"max-length", Positive, "1000", kDecode, "A longer line, in tokens with </s>, is translated sentence by sentence"},
    {"max-length", Positive, "1000", kScore, "The length to crop to, in tokens with </s>"},
    {"max-length-crop", Flag, "false", kTrain, "Crop such pairs instead"},
    {"max-length-crop", Flag, "false", kDecode | kScore, "Crop lines to max-length, and lose the rest of them"},
    {"mini-batch", Positive, "64", kTrain | kScore, "Sentences in a batch"},
    {"mini-batch", Positive, "1", kDecode,
     "Sentences in a batch. On GPUs, the default is 100,000 source tokens divided by beam-size"},
    {"mini-batch-words", Count, "0", kAll, "Source tokens in a batch, in place of a number of sentences"},
    {"maxi-batch", Positive, "100", kTrain | kScore, "Read and sort this many times mini-batch sentences together"},
    {"maxi-batch", Positive, "1", kDecode,
     "Read and sort this many times mini-batch sentences together. On GPUs, the default is about 33,000 lines for "
     "each"},
    {"maxi-batch-sort", Text, "trg", kTrain | kScore, "The side whose length they are sorted by", "none|src|trg"},
    {"maxi-batch-sort", Text, "none", kDecode, "The side whose length they are sorted by. On GPUs, the default is src",
     "none|src|trg"},
    {"shuffle", Text, "data", kTrain, "What is shuffled in each epoch", "data|batches|none"},
    {"no-shuffle", Flag, "false", kTrain, "The same as --shuffle none"},
    {"shuffle-memory", Positive, "256", kTrain, "MB of text that are shuffled together; a larger corpus stays on disk"},
    {"shuffle-in-ram", Flag, "false", kTrain, "Keep the corpus in memory and shuffle it as a whole, whatever its size"},
    {"corpus-cache", Flag, "true", kTrain,
     "Keep a large corpus in <model>.corpus, so that a resume need not read it again"},
    {"tempdir,T", Path, "/tmp", kTrain | kWritten, "Where a large corpus is kept during a run without that cache"},
    {"mini-batch-fit", Flag, "false", kTrain,
     "Size batches by workspace, the architecture, the devices and optimizer-delay"},
    {"workspace,w", Integer, "2048", kTrain,
     "MB for mini-batch-fit's formula; -N is 24,000 less N. Nothing is reserved"},
    {"workspace,w", Integer, "512", kDecode | kNoEffect},
    {"workspace,w", Integer, "2048", kScore | kNoEffect},
    {"mini-batch-warmup", Amount, "0", kTrain, "Batches grow to their full size over this length of training"},
    {"mini-batch-round-up", Flag, "true", kTrain, "They grow in coarser steps"},
    {"tsv", Flag, "false", kAll, "The sides are tab-separated columns of one file, by default of stdin"},
    {"tsv-fields", Count, "0", kAll, "The number of columns; 0 takes as many as are needed"},
    {"input-types", Text, "", kAll | kStored | kList, "What each column of the training text holds",
     "sequence|alignment|weight"},
    {"input-reorder", Count, "", kAll | kList, "For each side, the file or text column that it takes, from 0"},
    {"input-join-fields", Flag, "false", kAll, "All text fields make one side, with </s> between them"},
    {"guided-alignment", PathOrColumn, "none", kTrain,
     "Word alignments for attention to follow: a file, or a TSV column from 0"},
    {"data-weighting", PathOrColumn, "", kTrain, "Weights of the loss: a file, or a TSV column from 0"},
    {"data-weighting-type", Text, "sentence", kTrain, "What each weight is for", "sentence|word"},
    {"right-left", Flag, "false", kAll | kStored, "The model reads and writes every sentence backwards"},
    {"no-spm-encode", Flag, "false", kAll, "The input is SentencePiece's pieces already"},
    {"no-spm-decode", Flag, "false", kDecode, "Print SentencePiece's pieces"},
    {"sentencepiece-alphas", Magnitude, "", kTrain | kList,
     "For each side, sample subwords with this alpha; 0 does not"},
    {"all-caps-every", Count, "0", kTrain, "Put every Nth pair in capitals"},
    {"english-title-case-every", Count, "0", kTrain, "Put every Nth source in English title case"},
    {"sqlite", Text, "", kTrain | kNoEffect, "", "", "temporary"},
    {"sqlite-drop", Flag, "false", kTrain | kNoEffect},
    {"mini-batch-fit-step", Count, "10", kTrain | kNoEffect},
    {"mini-batch-track-lr", Flag, "false", kTrain | kRefused},
};

}  // namespace

std::vector<Topic> dataTopics() {
  return {{"Data and batches", kData}};
}

}  // namespace verso
