// Chooses the command, and is the one place where an error becomes a message and an exit code.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "cli/about.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/help/help.h"
#include "common/error.h"
#include "common/listing.h"
#include "common/log.h"
#include "common/text.h"
#include "common/version.h"
#include "config/config_file.h"
#include "config/path_values.h"
#include "config/resolve.h"
#include "distributed/launcher.h"
#include "runtime/entry_point.h"

namespace verso::cli {
namespace {

int print(std::string_view lines) {
  printLines(lines);
  return 0;
}

int printToStderr(const std::string& lines, int exitCode = 0) {
  fmt::print(stderr, "{}", lines);
  return exitCode;
}

LogSettings logSettings(const Config& config) {
  const bool trains = config.command() == kTrain;
  const bool writes = !trains || !config.flag("dry-run");
  return {config.text("log-level"), writes ? config.text("log") : "", trains && writes ? config.text("valid-log") : "",
          config.text("log-time-zone"), config.flag("quiet")};
}

/// The first process cannot tell how many others there are, and must go on in any case: it may be the only one, or a
/// training run's validation script. The others' refusal ends the job.
void refuseRepeatedWork(const Command& command) {
  const char* variable = variableOfLaterRank();
  require<UsageError>(
      command.trait == kTrain || variable == nullptr,
      "only train shares its work among a launcher's processes, and each would repeat {}; start one, or "
      "unset {} if each has files of its own",
      command.name, variable != nullptr ? variable : "");
}

/// Marian's decoder logs every translation.
Config withProgramDefaults(const Config& config, const std::vector<std::string>& words) {
  if (config.command() != kDecode || !runsAsMarian(words)) return config;
  return config.over(Config::ofFlags(kDecode, {{"quiet-translation", {"false"}}}));
}

int dispatch(const std::vector<std::string>& words, Console& console) {
  const auto find = [&](const char* word) { return std::find(words.begin() + 1, words.end(), word); };
  const auto has = [&](const char* word) { return find(word) != words.end(); };
  const auto wordAt = [&](size_t i) { return i < words.size() && !words[i].starts_with('-') ? words[i] : ""; };
  if (has("--version"))
    return runsAsMarian(words) ? printToStderr(marianVersionText() + "\n") : print(versionText() + "\n");

  auto firstOption = words.begin() + 1;
  const Command* command = commandOfProgram(std::filesystem::path(words[0]).filename());
  if (command == nullptr) {
    if (words.size() == 1) return printToStderr(overview(), 2);
    if (words[1] == "help") return print(wordAt(2).empty() ? overview() : fullHelp(commandNamed(words[2]), wordAt(3)));
    const bool named = !words[1].starts_with('-');
    if ((has("--help") || has("-h")) && !named && !runsAsMarian(words)) return print(overview());
    // As in Marian, options without a command mean training.
    command = &commandNamed(named ? *firstOption++ : "train");
  }
  if (has("--help")) return print(fullHelp(*command, wordAt(find("--help") - words.begin() + 1)));
  if (has("-h")) return print(runsAsMarian(words) ? fullHelp(*command, "") : shortHelp(*command));
  return runCommand(*command, parseFlags(command->trait, {firstOption, words.end()}), words, console);
}

/// The next file to be opened would take the number of a closed standard stream, and get the log or the results. The
/// stand-in is open the wrong way round, so that using it still fails.
void fillClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace

int runCommand(const Command& command, const Config& flags, const std::vector<std::string>& words, Console& console) {
  refuseRepeatedWork(command);
  const Config config = withProgramDefaults(resolveOptions(withHomeFolders(flags), runsAsMarian(words)), words);
  if (config.find("config") == nullptr) {
    console.open({});
    return command.run({words, config, console});
  }
  if (const std::string about = askedAbout(config); !about.empty()) return printToStderr(about);
  if (const std::string& dump = config.text("dump-config"); !dump.empty() && dump != "false")
    return print(
        fmt::format("# Options of {} for {}\n{}", versionText(), command.name, dumpOptions(config, dump == "full")));
  secureFiles(config);
  console.open(logSettings(config));
  return command.run({words, config, console});
}

int runVerso(const std::vector<std::string>& words) {
  fillClosedStreams();
  std::signal(SIGXFSZ, SIG_IGN);  // A write past the file size limit then fails like any other.
  Console console;
  try {
    return observed(console, [&] { return dispatch(words, console); });
  } catch (const Exception& failure) {
    console.onLog(LogKind::Error, printable(replaceAll(replaceAll(failure.what(), "\n", " "), "\t", " ")));
    // Programs that watch Marian's log know a failure by this word.
    if (runsAsMarian(words)) console.onLog(LogKind::Error, "Aborted");
    return exitCodeOf(failure);
  }
}

}  // namespace verso::cli
