// Chooses the command, and is the one place where an error becomes a message and an exit code.

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "cli/about.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "common/error.h"
#include "common/log.h"
#include "common/out_of_memory.h"
#include "common/text.h"
#include "common/text_files.h"

namespace verso::cli {
namespace {

struct Command {
  std::string_view name;
  Trait trait;
  int (*run)(Config&, const std::vector<std::string>&);
  std::string_view purpose;
  std::string_view example;
  std::string_view program;  ///< Started under this name, Verso runs only this command.
};

constexpr Command kCommands[] = {
    {"train", kTrain, train, "Train a model, or resume its training", "-c config.yml"},
    {"decode", kDecode, decode, "Translate text", "-c model.npz.decoder.yml -i test.en -o test.de", "marian-decoder"},
    {"translate", kDecode, decode, "The same as decode", "-c model.npz.decoder.yml -i test.en -o test.de"},
    {"score", kScore, score, "Print the log-probability of each sentence pair",
     "-m model.npz -v vocab.spm vocab.spm -t test.en test.de", "marian-scorer"},
    {"vocab", kVocab, vocab, "Build a word vocabulary from standard input", "< train.en > vocab.yml", "marian-vocab"},
    {"convert", kConvert, convert, "Convert a model between .npz and .bin, or a shortlist to binary",
     "--from model.npz --to model.bin", "marian-conv"},
    {"average", kAverage, average, "Average the weights of checkpoints", "-m model.iter*000.npz -o average.npz"},
};

const Command* commandWith(std::string_view Command::*field, const std::string& value) {
  const auto* found = std::find_if(std::begin(kCommands), std::end(kCommands),
                                   [&](const Command& command) { return !value.empty() && command.*field == value; });
  return found != std::end(kCommands) ? found : nullptr;
}

std::string overview() {
  std::string text = versionText() + ": a trainer for translation models\n\nUsage: verso COMMAND [OPTIONS]\n\n";
  for (const Command& command : kCommands) text += fmt::format("  {:<11}{}\n", command.name, command.purpose);
  return text + "\n'verso COMMAND --help' lists the options. Each is also a key in a YAML config.\n";
}

/// Prints whole lines to standard output, where a failed write is an error, and returns the exit code.
int print(std::string_view lines) {
  LineWriter output("stdout");
  output.write(lines.substr(0, lines.size() - 1));
  output.close();
  return 0;
}

int printToStderr(const std::string& lines, int exitCode = 0) {
  fmt::print(stderr, "{}", lines);
  return exitCode;
}

void configureLog(const Config& config) {
  log::configure({config.text("log-level"), config.text("log"),
                  config.command() == kTrain ? config.text("valid-log") : "", config.text("log-time-zone"),
                  config.flag("quiet")});
}

int runCommand(const Command& command, const std::vector<std::string>& options, const std::vector<std::string>& words) {
  Config config = parseCommandLine(command.trait, options);
  if (config.find("config") == nullptr) return command.run(config, words);
  if (const std::string about = askedAbout(config); !about.empty()) return printToStderr(about);
  if (const std::string& dump = config.text("dump-config"); !dump.empty() && dump != "false")
    return print(
        fmt::format("# Options of {} for {}\n{}", versionText(), command.name, dumpOptions(config, dump == "full")));
  configureLog(config);
  return command.run(config, words);
}

int dispatch(const std::vector<std::string>& words) {
  const auto has = [&](const char* word) { return std::find(words.begin() + 1, words.end(), word) != words.end(); };
  const bool wantsHelp = has("--help") || has("-h");
  if (has("--version"))
    return runsAsMarian(words) ? printToStderr(marianVersionText() + "\n") : print(versionText() + "\n");

  auto firstOption = words.begin() + 1;
  const Command* command = commandWith(&Command::program, std::filesystem::path(words[0]).filename());
  if (command == nullptr) {
    if (words.size() == 1) return printToStderr(overview(), 2);
    const bool named = !words[1].starts_with('-');
    if (words[1] == "help" || (wantsHelp && !named && !runsAsMarian(words))) return print(overview());
    // As in Marian, options without a command mean training.
    command = commandWith(&Command::name, named ? *firstOption++ : "train");
    require<UsageError>(command != nullptr,
                        "'{:.80}' is not a command; use train, decode, score, vocab, convert or average", words[1]);
  }
  if (wantsHelp) {
    return print(fmt::format("{}.\n\nExample: verso {} {}\n{}", command->purpose, command->name, command->example,
                             describeOptions(command->trait)));
  }
  return runCommand(*command, {firstOption, words.end()}, words);
}

int exitCodeOf(const std::vector<std::string>& words) {
  try {
    return dispatch(words);
  } catch (const std::bad_alloc&) {
    log::write(log::Kind::Error, outOfMemoryMessage());
    return 1;
  } catch (const std::exception& failure) {
    log::write(log::Kind::Error, replaceAll(failure.what(), "\n", " "));
    return dynamic_cast<const UsageError*>(&failure) != nullptr ? 2 : 1;
  }
}

}  // namespace

int runVerso(const std::vector<std::string>& words) {
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the file size limit then fails like any other.
  const int code = exitCodeOf(words);
  // Programs that watch Marian's log know a failure by these words.
  if ((code == 1 || code == 2) && runsAsMarian(words)) log::write(log::Kind::Error, "Aborted");
  return code;
}

}  // namespace verso::cli
