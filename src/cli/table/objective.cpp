#include "cli/table/topics.h"

namespace verso::cli {
namespace {

using enum Kind;

constexpr Option kLoss[] = {
    {"label-smoothing", Fraction, "0", kTrain, "Probability spread evenly over the vocabulary"},
    {"guided-alignment-cost", Text, "ce", kTrain | kNoEffect},
    {"guided-alignment-weight", Number, "0.1", kTrain | kNoEffect},
    {"gradient-checkpointing", Flag, "false", kTrain | kRefused},
    {"multi-loss-type", Text, "sum", kTrain | kRefused},
    {"unlikelihood-loss", Flag, "false", kTrain | kRefused},
};

constexpr Option kStart[] = {
    {"pretrained-model", Path, "", kTrain, "Weights to start from when the model file does not exist"},
    {"embedding-normalization", Flag, "false", kTrain | kNoEffect},
    {"embedding-vectors", Text, "", kTrain | kList | kRefused},
};

}  // namespace

std::vector<Topic> objectiveTopics() {
  return {{"Loss", kLoss}, {"Initial weights", kStart}};
}

}  // namespace verso::cli
