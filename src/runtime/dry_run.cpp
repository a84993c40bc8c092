#include "runtime/dry_run.h"

#include <algorithm>
#include <set>

#include "common/listing.h"
#include "common/text.h"
#include "data/survey.h"
#include "training/rehearsal.h"

namespace verso {
namespace {

void listModel(Listing& listing, Replicas& replicas, const OpenedData& opened) {
  const Config& config = opened.architecture.config();
  const TrainingData& data = opened.data;
  const Parameters& parameters = replicas.first().parameters();
  listing.add("Model", fmt::format("{}, {} parameters", config.text("type"), withCommas(parameters.count())));
  std::set<std::string> listed;
  for (size_t side = 0; side < data.vocabularies.size(); ++side) {
    const std::string& path = config.list("vocabs")[side];
    if (!listed.insert(path).second) continue;
    listing.add("Vocabulary", fmt::format("{}, {} tokens{}", path, withCommas(data.vocabularies[side]->size()),
                                          fileExists(path) && std::ranges::count(opened.builtVocabularies, path) == 0
                                              ? ""
                                              : ", to be built"));
  }
  listing.add("Hardware", fmt::format("{}{}, in {}", replicas.first().communicator->backend().describe(),
                                      replicas.ranks() > 1 ? fmt::format(", {} ranks", replicas.ranks()) : "",
                                      nameOf(parameters.workingType())));
}

void listMemory(Listing& listing, const Rehearsal& found) {
  listing.add("Memory", fmt::format("{} for the weights and the optimizer, and {} for the largest batch",
                                    megabytes(found.stateBytes), megabytes(found.passBytes)));
  const bool fits = found.stateBytes + found.passBytes <= found.availableBytes;
  listing.add("Memory", fmt::format("{} are free{}", megabytes(found.availableBytes),
                                    fits ? "" : ", so large batches take several passes"));
}

void listData(Listing& listing, const Rehearsal& found, const TrainingBatches& batches) {
  listing.add("Data",
              fmt::format("{} sentences with {} target tokens{}", withCommas(found.sentences), withCommas(found.labels),
                          found.isWholeEpoch ? "" : ", from the start of the stream"));
  const Values dropped = batches.describe(found.skipped);
  for (const std::string& line : dropped) listing.add("Dropped", line);
  const auto skipped = static_cast<double>(totalOf(found.skipped));
  listing.add("Dropped", dropped.empty()
                             ? "nothing"
                             : percent(skipped / (skipped + static_cast<double>(found.sentences))) + " in all");
  listing.add("Unknown", found.unknownTokens);
  listing.add("Batches",
              fmt::format("{}{}, of {} sentences and {} target tokens on average", withCommas(found.batches),
                          found.isWholeEpoch ? " in an epoch" : "", withCommas(found.sentences / found.batches),
                          withCommas(found.labels / found.batches)));
  listing.add("Batches",
              fmt::format("the largest has {} sentences and {} target tokens", withCommas(found.largest.size()),
                          withCommas(std::ssize(found.largest.target().tokens))));
}

std::string validationText(const TrainingData& data, const ValidationSettings& validation) {
  if (validation.metrics.empty()) return "none; valid-sets names the text for it";
  Values names;
  for (const Metric& metric : validation.metrics) names.push_back(metric.name);
  return fmt::format("{} every {}{}", join(names, ", "), validation.period.text(),
                     data.validation ? fmt::format(", on {} sentences", withCommas(data.validation->size())) : "");
}

std::string startText(const StartSettings& settings, const Progress& start) {
  const std::string& model = settings.files.model();
  if (start.updates > 0) return fmt::format("resumes {} at update {}", model, withCommas(start.updates));
  if (settings.from.kind == RunStart::Kind::MarianCheckpoint) return fmt::format("resumes Marian's run of {}", model);
  return fmt::format("from {}{}", settings.from.model.empty() ? "random weights" : settings.from.model,
                     fileExists(model) ? fmt::format(", and keeps the present {} under another name", model) : "");
}

std::string endText(const TrainingSettings& settings) {
  Values ends;
  for (const Amount& limit : settings.limits) {
    if (limit.count > 0) ends.push_back("after " + limit.text());
  }
  if (!settings.validation.metrics.empty() && settings.validation.patience > 0)
    ends.push_back(fmt::format("after {} validations without a gain", settings.validation.patience));
  if (settings.waitsForInput) ends.emplace_back("with its input");
  return ends.empty() ? "only on Ctrl-C; set after, or valid-sets and early-stopping" : join(ends, ", or ");
}

}  // namespace

std::string dryRun(Replicas& replicas, OpenedData& opened, const TrainingSettings& settings,
                   const OptimizerPlan& plan) {
  TrainingData& data = opened.data;
  const Rehearsal found = rehearse(replicas, data, settings, plan);
  if (!replicas.job().leads()) return "";
  Listing listing;
  listModel(listing, replicas, opened);
  listMemory(listing, found);
  listData(listing, found, *data.batches);
  for (const std::string& finding : opened.findings) listing.add("Found", finding);
  listing.add("Validation", validationText(data, settings.validation));
  listing.add("Start", startText(settings.start, found.start));
  listing.add("End", endText(settings));
  return (opened.plan.empty() ? "" : "The plan:\n" + opened.plan + "\n") + listing.text() +
         "This was a dry run: nothing was written.\n";
}

}  // namespace verso
