#include "data/checks/check_report.h"

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "data/survey.h"

namespace verso {
namespace {

constexpr double kSeriousShare = 0.01;
constexpr size_t kSlipsNamed = 5;

/// Such as "Pairs whose target is a copy of the source: 12 (0.4%), as in lines 3, 8 and 21".
std::string describeFinding(std::string_view what, const Finding& finding, int64_t allLines) {
  std::vector<std::string> numbers;
  numbers.reserve(finding.firstLines.size());
  for (const int64_t line : finding.firstLines) numbers.push_back(std::to_string(line + 1));
  const std::string amount = finding.among == allLines ? withCommas(finding.count)
                                                       : fmt::format("{} in a sample of {}", withCommas(finding.count),
                                                                     withCommas(finding.among));
  return fmt::format("{}: {} ({}), {} line{} {}", what, amount, percent(finding.share()),
                     finding.count > std::ssize(numbers) ? "as in" : "in", numbers.size() > 1 ? "s" : "",
                     join(numbers, ", "));
}

std::string describeSlip(const Slip& slip, const TextSource& text) {
  const std::string& source = text.pathOf(text.fieldOf(0));
  const std::string& target = text.pathOf(text.fieldOf(text.textFields() - 1));
  const int64_t distance = std::abs(slip.offset);
  return fmt::format("From about line {} to {}, the sources in {} fit the targets {} line{} further {} in {}",
                     slip.first + 1, slip.end, source, distance, distance > 1 ? "s" : "",
                     slip.offset > 0 ? "down" : "up", target);
}

}  // namespace

CheckReport::CheckReport(const CorpusCheck& check, const TextSource& text) {
  const bool cleans = check.cleans;
  constexpr const char* kSwapped =
      "valid-sets and train-sets have their languages in opposite order; swap the files of one";
  require(!cleans || !check.isValidationSwapped, "{}", kSwapped);
  if (check.isValidationSwapped) lines.push_back({kSwapped, true});
  if (check.isAllCopies) lines.push_back({"Every target is a copy of its source; check the files in train-sets", true});

  for (size_t i = 0; i < std::min(check.slips.size(), kSlipsNamed); ++i)
    lines.push_back({describeSlip(check.slips[i], text), true});
  if (cleans && check.flaws.contains(Skip::Slipped) && check.flaws.at(Skip::Slipped).share() > 0.5) {
    throw Error("most lines have slipped against each other; mend the files, or set clean-data to false. {}",
                describeSlip(check.slips.front(), text));
  }

  for (const auto& [flaw, finding] : check.flaws) {
    const bool isLeftOut = check.leavesOut(flaw);
    const char* outcome = isLeftOut ? "; they are left out" : cleans ? "" : "; clean-data would leave them out";
    lines.push_back({describeFinding(fmt::format("Pairs {}", clauseFor(flaw)), finding, check.lines) + outcome,
                     finding.share() >= kSeriousShare || (flaw == Skip::Validation && !isLeftOut)});
  }
  if (check.duplicates.count > 0)
    lines.push_back({describeFinding("Repeats of an earlier line", check.duplicates, check.lines)});
}

void CheckReport::log() const {
  for (const auto& [text, isSerious] : lines) isSerious ? log::warn("[data] {}", text) : log::info("[data] {}", text);
}

}  // namespace verso
