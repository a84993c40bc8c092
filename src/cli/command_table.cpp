#include "cli/command_table.h"

#include "cli/commands.h"
#include "common/error.h"
#include "common/text.h"

namespace verso::cli {

const std::vector<Command>& commands() {
  static const std::vector<Command> kCommands{
      {"train",
       kTrain,
       runTrain,
       "Train a model, or resume its training",
       {{"Train on two text files for ten minutes", "-t train.en train.de -m run/ --time-budget 10m"},
        {"Check a config and its data without training", "-c config.yml --dry-run"},
        {"Resume a run with the options that it saved", "-m run/model.npz"}},
       "task train-sets valid-sets model time-budget vocabs config dry-run after early-stopping valid-metrics "
       "valid-freq "
       "pretrained-model devices cpu-threads seed log tensorboard"},
      {"decode",
       kDecode,
       runDecode,
       "Translate text",
       {{"Translate a file", "-m run -i test.en -o test.de"},
        {"Translate lines as you type them", "-m run --quiet"},
        {"Print an ensemble's four best translations",
         "-m a.npz b.npz -v vocab.spm vocab.spm -b 4 --n-best -i test.en"}},
       "models input output vocabs config beam-size normalize n-best mini-batch devices cpu-threads quiet",
       "marian-decoder",
       "translate"},
      {"score",
       kScore,
       runScore,
       "Print the log-probability of each sentence pair",
       {{"Score each pair", "-m run/model.npz -t test.en test.de"},
        {"Measure a whole test set", "-m run/model.npz -t test.en test.de --summary perplexity"}},
       "model train-sets output vocabs config summary normalize devices cpu-threads quiet",
       "marian-scorer"},
      {"evaluate",
       kEvaluate,
       runEvaluate,
       "Measure BLEU and chrF on a test set, and compare systems",
       {{"Score a model", "-m run -t test.en test.de"},
        {"Score a file of translations", "-i test.out -t test.de"},
        {"See whether one model is really better than another", "-m old new -t test.en test.de"}}},
      {"report",
       kReport,
       runReport,
       "Write an HTML page with the curves and translations of runs",
       {{"See how a run is going", "run -o report.html"},
        {"Compare runs by their time", "run/model.npz other/model.npz --x-axis time"}}},
      {"inspect",
       kInspect,
       runInspect,
       "Describe a model or a checkpoint",
       {{"Show its architecture, size and training", "run/model.npz"},
        {"List its tensors as well", "run/model.npz --tensors"}}},
      {"convert",
       kConvert,
       runConvert,
       "Pack a model for others, or convert a model or a shortlist",
       {{"Pack a run's best model to send it", "--from run --to packed --export-as package"},
        {"Import a MarianMT folder", "--from opus-mt-en-de --to imported/model.npz"},
        {"Export a model for transformers", "--from run/model.npz --to exported --export-as huggingface"},
        {"Write Marian's binary format", "--from run/model.npz --to model.bin"}},
       "",
       "marian-conv"},
      {"average",
       kAverage,
       runAverage,
       "Average the weights of checkpoints",
       {{"Average the numbered models of a run", "-m run/model.iter*000.npz -o average.npz"}}},
      {"vocab",
       kVocab,
       runVocab,
       "Build a word vocabulary from standard input",
       {{"Keep the most frequent words", "--max-size 32000 < train.en > vocab.yml"}},
       "",
       "marian-vocab"},
      {"completion",
       kCompletion,
       runCompletion,
       "Print a script that completes commands and options in a shell",
       {{"Write one for ~/.bashrc to source", "bash > verso.bash"}}},
      {"manual",
       kManual,
       runManual,
       "Print the reference of all commands and options",
       {{"Read it as a man page", "man | man -l -"}}},
  };
  return kCommands;
}

const Command& commandNamed(const std::string& name) {
  Values names;
  for (const Command& command : commands()) {
    if (!name.empty() && (command.name == name || command.otherName == name)) return command;
    names.emplace_back(command.name);
  }
  throw UsageError("'{:.80}' is not a command; use one of {}", name, join(names, ", "));
}

const Command* commandOfProgram(const std::string& program) {
  for (const Command& command : commands()) {
    if (!program.empty() && command.program == program) return &command;
  }
  return nullptr;
}

}  // namespace verso::cli
