// Chooses the command, and is the one place where an error becomes a message and an exit code.

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "cli/about.h"
#include "cli/commands.h"
#include "cli/help/help.h"
#include "cli/listing.h"
#include "cli/options/command_line.h"
#include "common/error.h"
#include "common/log.h"
#include "common/out_of_memory.h"
#include "common/text.h"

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

void configureLog(const Config& config) {
  const bool trains = config.command() == kTrain;
  const bool writes = !trains || !config.flag("dry-run");
  log::configure({config.text("log-level"), writes ? config.text("log") : "",
                  trains && writes ? config.text("valid-log") : "", config.text("log-time-zone"),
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
  return runCommand(*command, {firstOption, words.end()}, words);
}

int exitCodeOf(const std::vector<std::string>& words) {
  try {
    return dispatch(words);
  } catch (const std::bad_alloc&) {
    log::write(log::Kind::Error, outOfMemoryMessage());
    return 1;
  } catch (const std::exception& failure) {
    log::write(log::Kind::Error, printable(replaceAll(replaceAll(failure.what(), "\n", " "), "\t", " ")));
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
