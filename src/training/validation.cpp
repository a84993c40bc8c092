#include "training/validation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/log.h"
#include "common/stopwatch.h"
#include "common/text.h"
#include "training/translation_metrics.h"

namespace verso {
namespace {

/// Logs a value and notes it in the metric's record. Returns whether it is the best so far.
bool record(const Metric& metric, double value, Progress& progress) {
  const double sign = metric.kind == Metric::Kind::Cost ? -1 : 1;
  MetricRecord& history = progress.metrics.try_emplace(metric.name, MetricRecord{-sign * INFINITY}).first->second;
  const double lastBest = history.best;
  const double gain = sign * (value - lastBest);
  if (gain > 0) history.best = value;
  history.stalls = gain > 0 && gain >= metric.leastGain ? 0 : history.stalls + 1;
  log::validation(
      "Ep. {} : Up. {} : {} : {:g} : {}", progress.data.epoch, progress.updates, metric.name, value,
      history.stalls == 0 ? "new best" : fmt::format("stalled {} times (last best: {:g})", history.stalls, lastBest));
  return gain > 0;
}

}  // namespace

bool ValidationSettings::hasStalled(const Progress& progress) const {
  if (patience == 0 || metrics.empty()) return false;
  const auto stalled = [&](const Metric& metric) {
    const auto history = progress.metrics.find(metric.name);
    return history != progress.metrics.end() && history->second.stalls >= patience;
  };
  if (stopOn == StopOn::Any) return std::any_of(metrics.begin(), metrics.end(), stalled);
  return std::all_of(metrics.begin(), stopOn == StopOn::All ? metrics.end() : metrics.begin() + 1, stalled);
}

Validator::Validator(const Corpus& corpus, const Model& model, Tokenizer tokenizer, ValidationSettings settings)
    : corpus_(corpus), model_(model), tokenizer_(std::move(tokenizer)), settings_(std::move(settings)) {
  for (int64_t line = 0; line < corpus.size(); ++line)
    references_.emplace_back(corpus.text(line, tokenizer_.vocabularies.size() - 1));
}

std::vector<Batch> Validator::batches() const {
  std::vector<int64_t> lines(corpus_.size());
  std::iota(lines.begin(), lines.end(), 0);
  const auto textOf = [&](int64_t line, size_t stream) { return corpus_.text(line, stream); };
  return makeBatches(tokenizer_.encode(lines, textOf), {.sentences = settings_.batchSize});
}

std::vector<std::string> Validator::validate(Graph& graph, Progress& progress) const {
  // Metrics of one kind share their work.
  std::optional<Cost> cost;
  std::optional<std::vector<std::string>> translations;
  std::vector<std::string> improved;
  for (const Metric& metric : settings_.metrics) {
    double value = 0;
    if (metric.kind == Metric::Kind::Cost) {
      if (!cost) cost = measureCost(graph);
      value = cost->as(metric.costType);
    } else {
      if (!translations) translations = translate(graph, progress);
      value = metric.kind == Metric::Kind::Bleu ? bleu(*translations, references_) : chrf(*translations, references_);
    }
    if (record(metric, value, progress)) improved.push_back(metric.name);
  }
  progress.lastValidated = progress.updates;
  progress.validationDue = false;
  return improved;
}

Cost Validator::measureCost(Graph& graph) const {
  Cost cost;
  for (const Batch& batch : batches()) {
    for (const ScoredSentence& sentence : scoreSentences(graph, model_, batch)) cost.addSentence(sentence.tokenScores);
  }
  return cost;
}

std::vector<std::string> Validator::translate(Graph& graph, const Progress& progress) const {
  const Stopwatch stopwatch;
  if (settings_.logTranslations) log::info("Translating validation set...");
  const Vocabulary& target = *tokenizer_.vocabularies.back();
  const BeamSearch search(model_, target, settings_.search);
  std::vector<std::string> texts(references_.size());
  for (const Batch& batch : batches()) {
    const auto translations = search.translate(graph, batch);
    for (int64_t i = 0; i < batch.size(); ++i)
      texts[batch.lines[i]] = tokenizer_.decode(translations[i].front().tokens);
  }

  if (settings_.logTranslations) {
    for (size_t line = 0; line < texts.size(); line = line < 5 ? line + 1 : 2 * line) {
      log::info("Best translation {} : {}", line, texts[line]);
    }
    log::info("Total translation time: {:.5f}s", stopwatch.seconds());
  }
  if (std::string path = settings_.translationOutput; !path.empty()) {
    for (const auto& [mark, number] : {std::pair{"{E}", progress.data.epoch},
                                       {"{U}", progress.updates},
                                       {"{B}", progress.batchesInEpoch},
                                       {"{T}", progress.labels}}) {
      path = replaceAll(std::move(path), mark, std::to_string(number));
    }
    LineWriter output(path);
    for (const std::string& text : texts) output.write(text);
    output.close();
  }
  return texts;
}

}  // namespace verso
