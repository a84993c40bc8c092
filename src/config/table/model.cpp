#include "config/table/topics.h"

namespace verso {
namespace {

using enum Kind;

constexpr Option kModel[] = {
    {"type", Text, "amun", kAll | kStored,
     "The architecture: transformer or s2s, either with multi- or shared-multi- in front, lm-transformer, lm, "
     "transformer_s2s or amun"},
    {"ignore-model-config", Flag, "false", kAll | kOneOff,
     "Take the architecture from the options, not from the model file"},
    {"dim-vocabs", Count, "0 0", kAll | kStored | kList,
     "Vocabulary sizes; 0 takes the file's. A vocabulary that is built may be smaller"},
    {"dim-emb", Positive, "512", kAll | kStored, "Width of the model"},
    {"enc-depth", Positive, "1", kAll | kStored, "Encoder layers"},
    {"dec-depth", Positive, "1", kAll | kStored, "Decoder layers"},
    {"tied-embeddings", Flag, "false", kAll | kStored, "The output layer uses the target embeddings"},
    {"tied-embeddings-src", Flag, "false", kAll | kStored, "Source and target share their embeddings"},
    {"tied-embeddings-all", Flag, "false", kAll | kStored, "Both kinds of tying"},
    {"output-omit-bias", Flag, "false", kAll | kStored, "The output layer has no bias"},
    {"transformer-heads", Positive, "8", kAll | kStored, "Attention heads"},
    {"transformer-no-projection", Flag, "false", kAll | kStored, "Attention has no output projection"},
    {"transformer-dim-ffn", Positive, "2048", kAll | kStored, "Inner width of the feed-forward sublayers"},
    {"transformer-ffn-depth", Positive, "2", kAll | kStored, "Matrices in each feed-forward sublayer"},
    {"transformer-decoder-dim-ffn", Count, "0", kAll | kStored, "The decoder's inner width; 0 takes the encoder's"},
    {"transformer-decoder-ffn-depth", Count, "0", kAll | kStored,
     "The decoder's number of matrices; 0 takes the encoder's"},
    {"transformer-ffn-activation", Text, "swish", kAll | kStored, "Activation between those matrices",
     "relu|swish|gelu|sigmoid|"},
    {"transformer-preprocess", Text, "", kAll | kStored,
     "Letters before each sublayer: d dropout, n layer norm, r RMS norm"},
    {"transformer-postprocess", Text, "dan", kAll | kStored,
     "Letters after each sublayer: those, and a to add its input, h for a highway"},
    {"transformer-postprocess-emb", Text, "d", kAll | kStored, "Letters after the embeddings"},
    {"transformer-postprocess-top", Text, "", kAll | kStored, "Letters after the last layer"},
    {"transformer-disable-position-embeddings", Flag, "false", kAll | kStored,
     "No positions, and no scaling of the embeddings"},
    {"transformer-sinusoids", Text, "marian", kAll | kStored, "Whose frequencies the positions have",
     "marian|huggingface"},
    {"transformer-guided-alignment-layer", Text, "last", kAll | kStored,
     "The decoder layer, from 1, whose first head gives alignments"},
    {"transformer-depth-scaling", Flag, "false", kAll, "Smaller initial weights in deeper layers"},
    {"transformer-dropout", Fraction, "0", kTrain, "Rate of the letter d"},
    {"transformer-dropout-attention", Fraction, "0", kTrain, "Dropout of attention weights"},
    {"transformer-dropout-ffn", Fraction, "0", kTrain, "Dropout inside the feed-forward sublayers"},
    {"dropout-src", Fraction, "0", kTrain, "Dropout of whole source embeddings"},
    {"dropout-trg", Fraction, "0", kTrain, "Dropout of whole target embeddings"},
    {"transformer-decoder-autoreg", Text, "self-attention", kAll | kStored,
     "How the decoder sees earlier tokens; rnn is one cell of type dec-cell", "self-attention|average-attention|rnn"},
    {"transformer-rnn-projection", Flag, "false", kAll | kStored, "A linear layer follows that cell"},
    {"transformer-dim-aan", Count, "2048", kAll | kStored, "Inner width of average attention"},
    {"transformer-aan-depth", Count, "2", kAll | kStored, "Matrices in average attention"},
    {"transformer-aan-activation", Text, "swish", kAll | kStored, "Activation between those matrices",
     "relu|swish|gelu|sigmoid|"},
    {"transformer-aan-nogate", Flag, "false", kAll | kStored, "Average attention has no gates"},
    {"transformer-tied-layers", Count, "", kAll | kStored | kList,
     "A number for each decoder layer; layers with the same one share their weights"},
    {"transformer-pool", Flag, "false", kAll | kStored, "The first source token replaces attention to the source"},
    {"transformer-train-position-embeddings", Flag, "false", kAll | kStored | kNoEffect},
};

constexpr std::string_view kCells = "gru|lstm|tanh|relu|sru|ssru|mgru|mlstm|gru-nematus";

constexpr Option kRecurrent[] = {
    {"dim-rnn", Count, "1024", kAll | kStored, "Width of the recurrent states"},
    {"enc-type", Text, "bidirectional", kAll | kStored, "Directions of the encoder's layers",
     "bidirectional|alternating|bi-unidirectional"},
    {"enc-cell", Text, "gru", kAll | kStored, "The encoder's cell", kCells},
    {"enc-cell-depth", Count, "1", kAll | kStored, "Cells in one time step of an encoder layer"},
    {"dec-cell", Text, "gru", kAll | kStored, "The decoder's cell", kCells},
    {"dec-cell-base-depth", Count, "2", kAll | kStored, "Cells in one time step of the first decoder layer"},
    {"dec-cell-high-depth", Count, "1", kAll | kStored, "Cells in one time step of the other decoder layers"},
    {"skip", Flag, "false", kAll | kStored, "Residual connections between recurrent layers"},
    {"layer-normalization", Flag, "false", kAll | kStored,
     "Norms in the cells, and in the attention and dense layers of s2s"},
    {"dropout-rnn", Fraction, "0", kTrain, "Dropout of what goes into the matrices of cells and of their attention"},
};

constexpr Option kForeign[] = {
    {"factor-weight", Number, "1", kTrain | kNoEffect},
    {"transformer-no-bias", Flag, "false", kAll | kStored | kNoEffect},
    {"transformer-no-affine", Flag, "false", kAll | kStored | kNoEffect},
    {"transformer-alibi-shift", Flag, "false", kAll | kStored | kNoEffect},
    {"transformer-alibi-trainable", Flag, "false", kAll | kStored | kNoEffect},
    {"separator-symbol", Text, "[eos]", kAll | kStored | kNoEffect},
    {"factors-combine", Text, "sum", kAll | kStored | kNoEffect},
    {"bert-train-type-embeddings", Flag, "true", kAll | kStored | kNoEffect},
    {"bert-type-vocab-size", Count, "2", kAll | kStored | kNoEffect},
    {"bert-mask-symbol", Text, "[MASK]", kAll | kNoEffect},
    {"bert-sep-symbol", Text, "[SEP]", kAll | kNoEffect},
    {"bert-class-symbol", Text, "[CLS]", kAll | kNoEffect},
    {"bert-masking-fraction", Number, "0.15", kAll | kNoEffect},
    {"comet-final-sigmoid", Flag, "false", kAll | kNoEffect},
    {"comet-stop-grad", Flag, "false", kAll | kNoEffect},
    {"comet-mix", Flag, "false", kAll | kNoEffect},
    {"comet-mix-norm", Flag, "false", kAll | kNoEffect},
    {"comet-pool", Text, "", kAll | kNoEffect},
    {"comet-mix-transformation", Text, "softmax", kAll | kNoEffect},
    {"comet-dropout", Number, "0.1", kAll | kNoEffect},
    {"comet-mixup", Number, "0", kAll | kNoEffect},
    {"comet-mixup-reg", Flag, "false", kAll | kNoEffect},
    {"comet-augment-bad", Number, "0", kAll | kNoEffect},
    {"comet-pooler-ffn", Count, "2048 1024", kAll | kList | kNoEffect},
    {"comet-prepend-zero", Flag, "false", kAll | kNoEffect},
    {"comet-use-separator", Flag, "false", kAll | kNoEffect},
    {"ulr-query-vectors", Text, "", kTrain | kNoEffect},
    {"ulr-keys-vectors", Text, "", kTrain | kNoEffect},
    {"ulr-trainable-transformation", Flag, "false", kAll | kStored | kNoEffect},
    {"ulr-dim-emb", Count, "0", kAll | kStored | kNoEffect},
    {"ulr-dropout", Number, "0", kTrain | kNoEffect},
    {"ulr-softmax-temperature", Number, "1", kTrain | kNoEffect},
    {"char-stride", Count, "5", kAll | kNoEffect},
    {"char-highway", Count, "4", kAll | kNoEffect},
    {"char-conv-filters-num", Count, "200 200 250 250 300 300 300 300", kAll | kList | kNoEffect},
    {"char-conv-filters-widths", Count, "1 2 3 4 5 6 7 8", kAll | kList | kNoEffect},
    {"factors-dim-emb", Count, "0", kAll | kStored | kRefused},
    {"lemma-dependency", Text, "", kAll | kStored | kRefused},
    {"lemma-dim-emb", Count, "0", kAll | kStored | kRefused},
    {"ulr", Flag, "false", kAll | kStored | kRefused},
    {"train-embedder-rank", Text, "", kTrain | kList | kRefused},
    {"transformer-attention-mask", Text, "default", kAll | kStored | kRefused},
};

}  // namespace

std::span<const Option> recurrentOptions() {
  return kRecurrent;
}

std::vector<Topic> modelTopics() {
  return {{"Model", kModel}, {"Recurrent models", kRecurrent}, {"Models that Verso lacks", kForeign}};
}

}  // namespace verso
