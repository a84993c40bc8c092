#include "cli/commands.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "cli/about.h"
#include "cli/signals.h"
#include "common/listing.h"
#include "common/log.h"
#include "common/text.h"
#include "common/text_files.h"
#include "runtime/tools.h"
#include "verso/verso.h"

namespace verso::cli {
namespace {

/// For the end of a run: the command that uses its best model. `program` is what Verso was started as.
std::string nextStep(const std::string& program, const TrainingResult& result) {
  const std::string which = result.best ? fmt::format("the best model ({} {:.4g} at update {})", result.best->metric,
                                                      result.best->value, withCommas(result.best->update))
                                        : "the model";
  const std::string model = shellWord(result.model);
  if (result.sources == 0)
    return fmt::format("To score text with {}:\n  {} score -m {} -t input.txt\n", which, shellWord(program), model);
  return fmt::format("To translate with {}:\n  {} decode -m {} -i {} -o output.txt\n", which, shellWord(program), model,
                     result.sources == 1 ? "input.txt" : "first.txt second.txt");
}

/// Programs that read Marian's logs expect these lines on stderr. Otherwise they would be most of what decoding prints.
void logInvocation(const Invocation& call, const Options& inUse) {
  const bool isDetail = call.config.command() != kTrain && !runsAsMarian(call.words);
  for (const std::string& line : invocationLines(call.words, call.config.command(), inUse))
    isDetail ? call.console.logDetail(line) : log::info("{}", line);
}

void prepareInference(const Invocation& call, std::string_view inputOption) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe is then a failed write, with a message.
  // Someone who types the input or watches the output needs no other sign of life.
  const Values& inputs = call.config.list(inputOption);
  const bool isTyped = (inputs.empty() || LineReader::isStandardInput(inputs[0])) && isatty(STDIN_FILENO) != 0;
  const bool isWatched = LineWriter::isStandardOutput(call.config.text("output")) && isatty(STDOUT_FILENO) != 0;
  if (isTyped || isWatched) call.console.hideStatus();
  call.console.whenStarted([&](const Options& inUse) { logInvocation(call, inUse); });
}

}  // namespace

void printLines(std::string_view lines) {
  LineWriter output("stdout");
  output.write(lines.substr(0, lines.size() - 1));
  output.close();
}

int runTrain(const Invocation& call) {
  call.console.whenStarted([&](const Options& inUse) {
    // Until now there was nothing to save, and a signal has ended the process at once.
    stopOnSignals(call.config.text("sigterm") == "save-and-exit");
    logInvocation(call, inUse);
  });
  const TrainingResult result = TrainingRun(call.config, call.console).run(signalToken());
  if (result.outcome == TrainingResult::Outcome::Stopped) return 128 + signalToken().reason();
  if (!result.report.empty()) printLines(result.report);
  // This goes to standard output, so that the log ends as Marian's does. The run is no worse if that fails.
  if (!result.model.empty() && !call.config.flag("quiet") && !runsAsMarian(call.words))
    std::fputs(nextStep(call.words[0], result).c_str(), stdout);
  return 0;
}

int runDecode(const Invocation& call) {
  prepareInference(call, "input");
  Translator(call.config, call.console).translateFiles();
  return 0;
}

int runScore(const Invocation& call) {
  prepareInference(call, "train-sets");
  Scorer(call.config, call.console).scoreFiles();
  return 0;
}

int runEvaluate(const Invocation& call) {
  printLines(evaluate(call.config, call.console));
  return 0;
}

int runVocab(const Invocation& call) {
  vocab(call.config, call.console);
  return 0;
}

int runConvert(const Invocation& call) {
  convert(call.config, call.console);
  return 0;
}

int runAverage(const Invocation& call) {
  average(call.config, call.console);
  return 0;
}

int runInspect(const Invocation& call) {
  printLines(inspect(call.config, call.console));
  return 0;
}

int runReport(const Invocation& call) {
  report(call.config, call.console);
  return 0;
}

}  // namespace verso::cli
