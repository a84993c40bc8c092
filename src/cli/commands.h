#pragma once

#include "cli/command_table.h"
#include "cli/console.h"
#include "config/config.h"

namespace verso::cli {

/// Runs the program and returns its exit code. `words` is the whole command line.
int runVerso(const std::vector<std::string>& words);

/// Runs a command whose flags have been parsed. A failure is thrown.
int runCommand(const Command& command, const Config& flags, const std::vector<std::string>& words, Console& console);

/// Prints whole lines to standard output, where a failed write is an error.
void printLines(std::string_view lines);

/// What a command is started with.
struct Invocation {
  const std::vector<std::string>& words;  ///< The whole command line.
  const Config& config;
  Console& console;
};

// Each of these returns its exit code.
int runTrain(const Invocation& call);
int runDecode(const Invocation& call);
int runScore(const Invocation& call);
int runEvaluate(const Invocation& call);
int runVocab(const Invocation& call);
int runConvert(const Invocation& call);
int runAverage(const Invocation& call);
int runInspect(const Invocation& call);
int runReport(const Invocation& call);
int runCompletion(const Invocation& call);
int runManual(const Invocation& call);

}  // namespace verso::cli
