#include "config/table/topics.h"

namespace verso {
namespace {

using enum Kind;

constexpr Option kGeneral[] = {
    {"config,c", Text, "", kAll | kList | kOneOff, "YAML files of options; later files win, and flags win over all"},
    {"relative-paths", Flag, "false", kAll | kOneOff,
     "In a config file: its paths start from the file's folder. As a flag: .decoder.yml files get relative paths"},
    {"interpolate-env-vars", Flag, "false", kAll | kOneOff, "Replace ${NAME} in paths by that environment variable"},
    {"task", Text, "", kTrain | kList,
     "A preset for the model and its training; auto, the default without type or config, suits them to the corpus. "
     "Options that you set win",
     "auto|small|medium|large|transformer-base|transformer-big|transformer-base-prenorm|transformer-big-prenorm"},
    {"best-deep", Flag, "false", kTrain, "A preset for training a deep recurrent model"},
    {"best-deep", Flag, "false", kDecode | kScore | kNoEffect},
    {"dump-config", Text, "", kAll | kOneOff,
     "Print options as YAML and exit: all of them, those that were set, or those with the presets' values too",

     "full|minimal|expand|false|", "full"},
    {"log", Path, "", kAll | kWritten, "Also append the log to this file"},
    {"log-level", Text, "info", kAll, "The least that is logged", "trace|debug|info|warn|err|error|critical|off"},
    {"log-time-zone", Text, "", kAll, "Time zone of the time stamps, such as UTC"},
    {"quiet", Flag, "false", kAll, "Print only errors to stderr"},
    {"quiet-translation", Flag, "false", kTrain, "Keep translations out of the log"},
    {"quiet-translation", Flag, "true", kDecode,
     "Keep translations out of the log. Under Marian's names, the default is false"},
    {"quiet-translation", Flag, "false", kScore | kNoEffect},
    {"seed", Seed, "0", kTrain | kDecode, "Seed of all randomness; 0 takes the time"},
    {"seed", Seed, "0", kScore | kNoEffect},
    {"model,m", Path, "model.npz", kTrain | kRunPath,
     "The model file, or its folder, which is created. Training resumes from it if it exists"},
    {"model,m", Path, "model.npz", kScore | kModelPath, "The model file, or a folder for its best model"},
    {"check-nan", Flag, "false", kAll | kNoEffect},
    {"authors", Flag, "false", kAll | kOneOff, "Print the credits and exit"},
    {"cite", Flag, "false", kAll | kOneOff, "Print what to cite and exit"},
    {"build-info", Text, "", kAll | kOneOff, "Print how the program was built and exit", "basic|all|false|", "basic"},

    {"alibi", Flag, "false", kAll | kRefused},
};

constexpr Option kFiles[] = {
    {"from,f", Path, "model.npz", kConvert | kModelOrFolder,
     "The model to read: .npz or .bin, a run's folder, or a MarianMT or OPUS-MT folder"},
    {"to,t", Path, "model.bin", kConvert | kModelPath | kWritten,
     "The model to write, with float32 weights. Its name gives the format"},
    {"shortlist,s", Text, "", kConvert | kList,
     "Convert a lexical shortlist instead: its file, then the first, best and threshold as in decoding"},
    {"vocabs,V", Path, "", kConvert | kList, "The source and target vocabularies of the shortlist or export"},
    {"dump-shortlist,d", Path, "lex.bin", kConvert | kWritten, "The binary shortlist to write"},
    {"dump", Path, "", kConvert | kWritten, "The same as --dump-shortlist"},
    {"gemm-type,g", Text, "float32", kConvert | kRefused},
    {"export-as", Text, "marian-bin", kConvert,
     "With package, --to is a new folder to send to others; with huggingface, a new folder for MarianMTModel; with "
     "ctranslate2, an .npz for that converter, with its vocabularies beside it",
     "marian-bin|package|huggingface|ctranslate2"},
    {"add-lsh", Text, "", kConvert | kList | kRefused, "", "", "1024 Wemb"},
    {"models,m", Path, "", kAverage | kList | kModelPath, "The models to average, all of one architecture"},
    {"output,o", Path, "", kAverage | kModelPath | kWritten, "The model to write: .npz or .bin"},
};

}  // namespace

std::vector<Topic> generalTopics() {
  return {{"General", kGeneral}, {"Files", kFiles}};
}

}  // namespace verso
