#include "cli/table/topics.h"

namespace verso::cli {
namespace {

using enum Kind;

constexpr Option kHardware[] = {
    {"cpu-threads", Count, "0", kAll, "Run on this many CPU threads. With 0, a GPU if there is one, else all cores", "",
     "1"},
    {"devices,d", Text, "", kAll | kList, "The number of the GPU to run on"},
    {"precision", Text, "", kAll | kList,
     "The working type. Without it, training takes the fastest on the hardware, and decoding and scoring float32",
     "float32|bfloat16|float16"},
    {"fp16", Flag, "false", kAll, "Work in the best 16-bit type that the hardware has"},
    {"cost-scaling", Text, "", kTrain | kList,
     "Loss scaling: initial factor, good updates before it grows, multiplier, floor. float16 has 256 1000 2 1 without "
     "it",
     "", "8 10000 1 8"},
    {"sync-sgd", Flag, "false", kTrain | kNoEffect},
    {"no-nccl", Flag, "false", kTrain | kNoEffect},
    {"sharding", Text, "global", kTrain | kNoEffect},
    {"sync-freq", Period, "200u", kTrain | kNoEffect},
};

}  // namespace

std::vector<Topic> hardwareTopics() {
  return {{"Hardware", kHardware}};
}

}  // namespace verso::cli
