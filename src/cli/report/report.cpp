#include <algorithm>
#include <filesystem>

#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/options/yaml.h"
#include "cli/report/page.h"
#include "common/error.h"
#include "common/files.h"
#include "common/log.h"
#include "common/text.h"
#include "common/text_files.h"

namespace verso::cli {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMaxHistoryBytes = 256 << 20;

bool isHistory(const std::string& path) {
  return extensionOf(path) == ".jsonl";
}

/// Those of a model, of all models in a folder, or the file itself.
Values historiesAt(const std::string& path) {
  if (!fs::is_directory(path)) return {isHistory(path) ? path : historyPathOf(path)};
  Values found;
  for (const fs::directory_entry& file : fs::directory_iterator(path)) {
    if (file.path().string().ends_with(historyPathOf(""))) found.push_back(file.path());
  }
  require(!found.empty(), "{} has no file *{}; training writes one with its first progress line", path,
          historyPathOf(""));
  std::sort(found.begin(), found.end());
  return found;
}

ReportedRun readRun(const std::string& path) {
  require(fs::is_regular_file(path), "there is no {}; training writes it with its first progress line", path);
  require(fs::file_size(path) <= kMaxHistoryBytes, "{} is larger than {} MB; leave out some of its lines", path,
          kMaxHistoryBytes >> 20);
  RunHistory history = RunHistory::read(path);
  require(!history.measurements.empty(), "{} holds no measurement; is it the right file?", path);
  if (history.damagedLines > 0)
    log::warn("Left out {} lines of {} that are not measurements", history.damagedLines, path);

  const std::string model =
      path.ends_with(historyPathOf("")) ? path.substr(0, path.size() - historyPathOf("").size()) : path;
  ReportedRun run{model, std::move(history.measurements)};
  if (const std::string saved = model + ".yml"; fs::is_regular_file(saved)) {
    for (const YamlEntry& entry : readYamlMap(saved))
      run.options[entry.key] = join(entry.values.value_or(Values{}), " ");
  }
  return run;
}

}  // namespace

int report(Config& config, const std::vector<std::string>& /*words*/) {
  const std::string& output = config.text("output");
  require<UsageError>(
      LineWriter::isStandardOutput(output) || extensionOf(output) == ".html" || extensionOf(output) == ".htm",
      "{} is '{}', but the name of a report must end in .html", config.mention("output"), output);
  Values histories;
  for (const std::string& path : config.list("runs")) {
    for (const std::string& found : historiesAt(path)) histories.push_back(found);
  }
  require<UsageError>(!histories.empty() && histories.size() <= kMaxReportedRuns,
                      "a report has from 1 to {} runs, but got {}; name their models", kMaxReportedRuns,
                      histories.size());
  std::vector<ReportedRun> runs(histories.size());
  std::transform(histories.begin(), histories.end(), runs.begin(), readRun);

  const std::string page = reportPage(
      runs,
      config.choice<XAxis>("x-axis", {{"updates", XAxis::Updates}, {"tokens", XAxis::Tokens}, {"time", XAxis::Time}}));
  if (LineWriter::isStandardOutput(output)) {
    printLines(page);
    return 0;
  }
  requireWritable(output);
  replaceFile(output, page);
  log::info("Wrote {}", output);
  return 0;
}

}  // namespace verso::cli
