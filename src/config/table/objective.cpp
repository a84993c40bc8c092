#include "config/table/topics.h"

namespace verso {
namespace {

using enum Kind;

constexpr Option kLoss[] = {
    {"label-smoothing", Fraction, "0", kTrain, "Probability spread evenly over the vocabulary"},
    {"consistency-weight", Magnitude, "0", kTrain,
     "Predict each batch twice with different dropout, and add this times the distance between the predictions"},
    {"guided-alignment-cost", Text, "ce", kTrain, "The loss of guided alignment, which must be ce"},
    {"guided-alignment-weight", Magnitude, "0.1", kTrain, "Factor on the loss of guided alignment"},
    {"multi-loss-type", Text, "sum", kTrain,
     "Add the losses of labels and links, scale the links' to the number of labels, or add their means",
     "sum|scaled|mean"},
    {"unlikelihood-loss", Flag, "false", kTrain, "Word weights of 0 mark errors, whose probability is pushed down"},
    {"gradient-checkpointing", Flag, "false", kTrain,
     "Save memory by computing activations again in the backward pass"},
    {"approximate", Text, "", kTrain | kList,
     "Quicker gradients on CPUs: a sample of the softmax, and products in int8. Without it, both, unless precision is "
     "set to float32",
     "softmax|int8|none"},
};

constexpr Option kStart[] = {
    {"pretrained-model", Path, "", kTrain | kModelPath,
     "A model, or a folder for its best model, to start from when the model file does not exist"},
    {"pretrained-vocabs", Path, "", kTrain | kList,
     "The vocabularies of pretrained-model, if vocabs are others; its weights then follow their tokens"},
    {"embedding-vectors", Path, "", kTrain | kList, "Initial embeddings as text, a file for each side"},
    {"embedding-normalization", Flag, "false", kTrain, "Divide each table of embedding-vectors by its Frobenius norm"},
};

}  // namespace

std::vector<Topic> objectiveTopics() {
  return {{"Loss", kLoss}, {"Initial weights", kStart}};
}

}  // namespace verso
