#include "config/table/topics.h"

namespace verso {
namespace {

using enum Kind;

constexpr Option kHardware[] = {
    {"cpu-threads", Count, "0", kAll | kEvaluate,
     "Run on this many CPU threads. With 0, a GPU if there is one, else all cores", "", "1"},
    {"devices,d", Text, "", kAll | kEvaluate | kList, "The numbers of the GPUs to run on, or all"},
    {"precision", Text, "", kAll | kEvaluate | kList,
     "The working type. Without it, training takes the fastest on the hardware, decoding on GPUs float16, and all else "
     "float32. int8 is for decoding and scoring on CPUs",
     "float32|bfloat16|float16|int8"},
    {"fp16", Flag, "false", kAll, "Work in the best 16-bit type that the hardware has"},
    {"profile", Flag, "false", kAll | kOneOff,
     "At the end, log each kernel's time, GFLOP/s, bytes moved and GPU launches"},
    {"cost-scaling", Text, "", kTrain | kList,
     "Loss scaling: initial factor, good updates before it grows, multiplier, floor. float16 has 256 1000 2 1 without "
     "it",
     "", "8 10000 1 8"},
};

constexpr Option kRanks[] = {
    {"gradient-exchange", Text, "sharded", kTrain,
     "Who holds the optimizer's state and updates the weights: each rank a part, every rank all, or a few servers",
     "sharded|allreduce|parameter-server"},
    {"parameter-servers", Positive, "1", kTrain, "The number of those servers. They train as well"},
    {"exchange-buckets", Positive, "8", kTrain,
     "The gradient travels in about this many pieces, each as soon as it is complete"},
    {"sync-freq", Period, "200u", kTrain,
     "With allreduce, give all ranks the weights of the first this often; 0 is never"},
    {"no-nccl", Flag, "false", kTrain, "Copy between the GPUs of one process instead; a GPU may then be listed twice"},
    {"rank-timeout", Magnitude, "1800", kTrain,
     "End the job when a rank has stalled for this many seconds; 0 is never"},
    {"sync-sgd", Flag, "false", kTrain | kNoEffect},
    {"sharding", Text, "global", kTrain | kNoEffect, "", "global|local"},
};

}  // namespace

std::vector<Topic> hardwareTopics() {
  return {{"Hardware", kHardware}, {"Several devices and machines", kRanks}};
}

}  // namespace verso
