#include "config/table/topics.h"

namespace verso {
namespace {

using enum Kind;

constexpr Option kRun[] = {
    {"after,a", Text, "0e", kTrain,
     "Stop at the first of these limits, such as 10e,50Ku,2Gt (epochs, updates, target labels); 0 is none"},
    {"time-budget", Duration, "0", kTrain,
     "End within this time, such as 90s, 10m or 8h, and lower the rate to 0 by then; 0 is none"},
    {"after-epochs,e", Count, "0", kTrain, "Stop after this many epochs"},
    {"after-batches", Count, "0", kTrain, "Stop after this many updates"},
    {"disp-freq", Period, "1000u", kTrain, "Log a progress line this often"},
    {"disp-first", Count, "0", kTrain, "Also log each of this many first updates"},
    {"cost-type", Text, "ce-sum", kTrain, "How progress lines show the cost. The gradient is always that of the sum",
     "ce-sum|ce-mean-words|ce-mean|cross-entropy|perplexity"},
    {"disp-label-counts", Flag, "true", kTrain, "Show label counts with ce-sum"},
    {"lr-report", Flag, "false", kTrain, "Show the learning rate"},
    {"gradient-norm-average-window", Positive, "100", kTrain, "Updates over which gNorm is averaged"},
    {"metrics", Flag, "true", kTrain,
     "Record progress lines and validations in <model>.metrics.jsonl, for verso report"},
    {"tensorboard", Flag, "false", kTrain, "Also write them as TensorBoard's event files, into <model>.tensorboard"},
    {"save-freq", Period, "10000u", kTrain, "Save a checkpoint this often"},
    {"overwrite", Flag, "false", kTrain, "Keep no model.iterN.npz copies"},
    {"dry-run", Flag, "false", kTrain | kOneOff,
     "Check the options and the data, and report the sizes of the model, its memory and its batches. Writes nothing"},
    {"no-reload", Flag, "false", kTrain | kScore | kOneOff,
     "Ignore what is stored at the model path: training starts over, and keeps the old model under another name"},
    {"no-restore-corpus", Flag, "false", kTrain | kOneOff, "On resuming, start the epoch over"},
    {"sigterm", Text, "save-and-exit", kTrain, "What SIGTERM does. Every other signal that ends a run saves it",
     "save-and-exit|exit-immediately"},
    {"overwrite-checkpoint", Flag, "true", kTrain, "With false, each model.iterN.npz gets a whole checkpoint"},
    {"no-optimizer-reload", Flag, "false", kTrain | kOneOff,
     "On resuming, start from the model's weights, with the moments at zero"},
    {"logical-epoch", Text, "1e 0", kTrain | kList,
     "The length of an epoch for the log and the limits, such as 1Gt, and the decimals to show"},
};

constexpr Option kValidation[] = {
    {"valid-sets", Path, "", kTrain | kList, "Source and target text to validate on"},
    {"valid-held-out", Count, "0", kTrain,
     "Without valid-sets, validate on this many training pairs, and leave them out"},
    {"valid-freq", Period, "10000u", kTrain, "Validate this often, and at the end; 0 is never"},
    {"valid-metrics", Text, "cross-entropy", kTrain | kList, "What is measured",
     "ce-sum|ce-mean-words|ce-mean|cross-entropy|perplexity|bleu|bleu-detok|bleu-segmented|chrf|translation|valid-"
     "script"},
    {"valid-mini-batch", Positive, "32", kTrain, "Sentences in a batch"},
    {"valid-max-length", Positive, "1000", kTrain, "Crop longer sentences"},
    {"valid-translation-output", Path, "", kTrain | kWritten,
     "File for the translations; {E}, {U}, {B} and {T} become epoch, updates, batches in the epoch and labels"},
    {"valid-log", Path, "", kTrain | kWritten, "Also append the results to this file"},
    {"keep-best", Flag, "false", kTrain, "Keep the best model for each metric"},
    {"early-stopping", Count, "10", kTrain, "Stop after this many validations without a gain; 0 is never"},
    {"early-stopping-on", Text, "first", kTrain, "The metrics that must have stalled", "first|any|all"},
    {"early-stopping-epsilon", Number, "0", kTrain | kList,
     "The least gain that counts: one value, or one for each metric"},
    {"valid-reset-stalled", Flag, "false", kTrain | kOneOff, "On resuming, forget the stalls"},
    {"valid-reset-all", Flag, "false", kTrain | kOneOff, "On resuming, forget the best scores too"},
    {"quiet-validation", Flag, "false", kTrain | kNoEffect},
    {"valid-script-path", Text, "", kTrain | kCommand,
     "A program or shell command that prints the score, for the metrics translation and valid-script"},
    {"valid-script-args", Text, "", kTrain | kList | kCommand, "Its arguments, before the file of translations"},
};

}  // namespace

std::vector<Topic> runTopics() {
  return {{"Length of a run, log and checkpoints", kRun}, {"Validation", kValidation}};
}

}  // namespace verso
