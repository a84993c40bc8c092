#include "training/validation.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/log.h"
#include "common/status_line.h"
#include "common/text.h"
#include "common/utf8.h"
#include "data/bytes.h"
#include "tensors/functional/random.h"
#include "training/validation_script.h"

namespace verso {
namespace {

constexpr const char* kTitle = "Validating";
constexpr size_t kSamples = 5;
constexpr size_t kMaxSampleBytes = 1000;

/// Valid UTF-8, whatever the text holds.
std::string cropped(std::string_view text) {
  std::string start;
  while (!text.empty() && start.size() < kMaxSampleBytes) {
    const auto [code, bytes] = utf8::first(text);
    utf8::append(start, bytes > 0 ? code : U'\uFFFD');
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return text.empty() ? start : start + "...";
}

template <class Number>
std::string bytesOf(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

template <class Number>
std::vector<Number> numbersIn(std::string_view bytes) {
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(numbers.data()));
  return numbers;
}

/// Each line has a text in one process at most. All processes get all.
void mergeAcross(Peers& processes, std::vector<std::string>& lines) {
  std::vector<int64_t> ownSizes(lines.size());
  std::transform(lines.begin(), lines.end(), ownSizes.begin(), [](const std::string& line) { return line.size(); });
  const std::vector<std::string> sizes = processes.allGather(bytesOf(ownSizes));
  const std::vector<std::string> texts = processes.allGather(join(lines, ""));
  for (size_t process = 0; process < texts.size(); ++process) {
    size_t line = 0;
    size_t start = 0;
    for (const int64_t size : numbersIn<int64_t>(sizes[process])) {
      if (size > 0) lines[line] = texts[process].substr(start, size);
      start += size;
      ++line;
    }
  }
}

/// What a rank tells the others of a sentence.
struct Translated {
  Tokens tokens;
  std::string printed;

  template <class Self, class Visit>
  static void visitFields(Self& self, const Visit& visit) {
    visit(self.tokens, self.printed);
  }
};

void writeLines(const std::string& path, const std::vector<std::string>& lines) {
  LineWriter output(path);
  for (const std::string& line : lines) output.write(line);
  output.close();
}

}  // namespace

int64_t ValidationSettings::stalls(const Progress& progress) const {
  std::vector<int64_t> counts;
  counts.reserve(metrics.size());
  for (const Metric& metric : metrics)
    counts.push_back(progress.metrics.contains(metric.name) ? progress.metrics.at(metric.name).stalls : 0);
  if (counts.empty()) return 0;
  const auto [fewest, most] = std::minmax_element(counts.begin(), counts.end());
  return stopOn == StopOn::First ? counts.front() : stopOn == StopOn::Any ? *most : *fewest;
}

double ValidationSettings::costOfALabel() const {
  const bool translates =
      std::ranges::any_of(metrics, [](const Metric& metric) { return metric.kind != Metric::Kind::Cost; });
  return 0.4 + (translates ? search.beamSize : 0);
}

Validator::Validator(Replicas& replicas, Checkpoint& checkpoint, const TrainingData& data, ValidationSettings settings,
                     const LogicalEpoch& epoch)
    : replicas_(replicas), checkpoint_(checkpoint), data_(data), settings_(std::move(settings)), epoch_(epoch) {
  for (int64_t line = 0; data.validation && line < data.validation->size(); ++line) {
    references_.emplace_back(data.validation->text(line, data.vocabularies.size() - 1));
    for (size_t side = 0; side < data.vocabularies.size(); ++side)
      fingerprint_ = random::keyWithText(random::key(fingerprint_), data.validation->text(line, side));
  }
  replicas.job().requireSame("the validation data",
                             fmt::format("{} lines with the hash {}", references_.size(), fingerprint_));

  subwords_ = subwordsOf(references_);
  for (std::string& reference : references_) reference = joinSubwords(reference, subwords_);
  if (std::ranges::count(settings_.metrics, Metric::Kind::Bleu, &Metric::kind) == 0) return;
  bleuTokenizer_ = tokenizerFor(references_);
  log::info("[training] BLEU is computed as by sacreBLEU with --tokenize {}", nameOf(bleuTokenizer_));
}

std::optional<Measurement> Validator::validate(Progress& progress) {
  const StatusLine status(kTitle);
  Work work;
  std::vector<double> values;
  for (const Metric& metric : settings_.metrics) {
    const std::optional<double> value = measure(metric, work, progress);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  Measurement measurement{.isValidation = true, .samples = samplesOf(work.texts)};
  for (size_t i = 0; i < values.size(); ++i) {
    const Metric& metric = settings_.metrics[i];
    measurement.values[metric.name] = values[i];
    if (record(metric, values[i], progress)) measurement.improved.push_back(metric.name);
  }
  progress.lastValidated = progress.updates;
  progress.validationDue = false;
  return measurement;
}

/// The same lines every time, spread over the set.
std::vector<SampleTranslation> Validator::samplesOf(const std::vector<std::string>& texts) const {
  std::vector<SampleTranslation> samples(std::min(texts.size(), kSamples));
  for (size_t i = 0; i < samples.size(); ++i) {
    const auto line = static_cast<int64_t>(i * texts.size() / samples.size());
    samples[i] = {line + 1, cropped(data_.validation->text(line, 0)), cropped(references_[line]), cropped(texts[line])};
  }
  return samples;
}

bool Validator::record(const Metric& metric, double value, Progress& progress) const {
  const double sign = metric.kind == Metric::Kind::Cost ? -1 : 1;
  MetricRecord& history = progress.metrics.try_emplace(metric.name, MetricRecord{-sign * INFINITY}).first->second;
  // Without a script, this metric only writes the translations, and must never end a run.
  const bool isUnscored = metric.kind == Metric::Kind::ScriptOnTranslations && settings_.script.empty();
  const double gain = isUnscored ? INFINITY : sign * (value - history.best);
  if (gain > 0) history.best = value;
  if (gain > 0) history.keptAt = settings_.keepBest ? progress.updates : -1;
  history.stalls = gain > 0 && gain >= metric.leastGain ? 0 : history.stalls + 1;
  log::validation("Ep. {} : Up. {} : {} : {:g} : {}", epoch_.text(progress), progress.updates, metric.name, value,
                  history.stalls == 0
                      ? "new best"
                      : fmt::format("stalled {} times (last best: {:g})", history.stalls, history.best));
  return gain > 0;
}

std::optional<double> Validator::measure(const Metric& metric, Work& work, const Progress& progress) {
  using Kind = Metric::Kind;
  if (metric.kind == Kind::Cost) {
    if (!work.cost) work.cost = measureCost();
    return work.cost ? std::optional(work.cost->as(metric.costType)) : std::nullopt;
  }
  if (metric.kind == Kind::ScriptOnModel) {
    return runScript([&] {
      checkpoint_.saveForScript();
      return Values{};
    });
  }

  if (!work.translations) translate(work, progress);
  if (!work.translations) return std::nullopt;
  if (metric.kind == Kind::ScriptOnTranslations) return scoreByScript(work.printed, progress);
  if (metric.kind == Kind::BleuOfTokens) return bleuOfTokens(*work.translations);
  return (metric.kind == Kind::Chrf ? TextMetric::chrf() : TextMetric::bleu(bleuTokenizer_))
      .score(work.texts, references_);
}

std::optional<std::vector<std::string>> Validator::forEachSentence(const std::function<Process(Replica&)>& processFor) {
  const std::vector<Batch> batches = makeBatches(data_.validationExamples(), {.sentences = settings_.batchSize});
  std::vector<std::string> results(references_.size());
  StatusLine status(kTitle);
  int64_t linesDone = 0;
  replicas_.forEach([&](Replica& replica) {
    replica.parameters().show(replica.published->weights);
    const Process process = processFor(replica);
    for (size_t i = replica.communicator->rank(); i < batches.size() && !replicas_.job().stop().isRequested();
         i += replica.communicator->size()) {
      std::vector<std::string> ofBatch = process(batches[i]);
      for (int64_t sentence = 0; sentence < batches[i].size(); ++sentence)
        results[batches[i].lines[sentence]] = std::move(ofBatch[sentence]);
      replicas_.job().beat();
      if (replica.communicator->rank() == 0)
        status.count((linesDone += batches[i].size()) * replica.communicator->size(), std::ssize(results), "lines");
    }
    replica.parameters().show(replica.parameters().values());
  });
  if (replicas_.job().shouldStop()) return std::nullopt;
  mergeAcross(replicas_.job().processes(), results);
  return results;
}

std::optional<Cost> Validator::measureCost() {
  const auto scores = forEachSentence([](Replica& replica) {
    return [&replica](const Batch& batch) {
      std::vector<std::string> bytes;
      for (const ScoredSentence& sentence : scoreSentences(replica.graph, *replica.model, batch))
        bytes.push_back(bytesOf(sentence.tokenScores));
      return bytes;
    };
  });
  if (!scores) return std::nullopt;
  Cost cost;
  for (const std::string& bytes : *scores) cost.addSentence(numbersIn<float>(bytes));
  return cost;
}

void Validator::translate(Work& work, const Progress& progress) {
  const Stopwatch stopwatch;
  if (settings_.logTranslations) log::info("Translating validation set...");
  const auto best = forEachSentence([&](Replica& replica) {
    return [this, search = std::make_shared<BeamSearch>(replica.graph, *replica.model, *data_.vocabularies.back(),
                                                        settings_.search)](const Batch& batch) {
      std::vector<std::string> packed;
      for (const std::vector<Translation>& beam : search->translate(batch)) {
        const std::string printed = settings_.format(data_.validationTokenizer, batch.lines[packed.size()], beam);
        packed.push_back(bytes::pack(Translated{beam.front().tokens, printed}));
      }
      return packed;
    };
  });
  if (!best) return;
  work.translations.emplace();
  for (const std::string& packed : *best) {
    auto [tokens, printed] = bytes::unpack<Translated>(packed);
    work.texts.push_back(joinSubwords(data_.validationTokenizer.decode(tokens), subwords_));
    work.translations->push_back(std::move(tokens));
    work.printed.push_back(std::move(printed));
  }

  if (settings_.logTranslations) {
    for (size_t line = 0; line < work.texts.size(); line = line < 5 ? line + 1 : 2 * line)
      log::info("Best translation {} : {}", line, work.texts[line]);
    log::info("Total translation time: {:.5f}s", stopwatch.seconds());
  }
  if (!settings_.translationOutput.empty())
    replicas_.job().onLeader([&] { writeLines(outputPath(progress), work.printed); });
}

std::string Validator::outputPath(const Progress& progress) const {
  std::string path = checkpoint_.folder().follow(settings_.translationOutput);
  const std::array numbers{progress.data.epoch, progress.updates, progress.batchesInEpoch, progress.labels};
  for (size_t i = 0; i < numbers.size(); ++i)
    path = replaceAll(std::move(path), kTranslationFileMarks[i], std::to_string(numbers[i]));
  return path;
}

double Validator::bleuOfTokens(const std::vector<Tokens>& translations) const {
  const auto spelled = [](std::span<const TokenId> tokens) {
    std::string text;
    for (const TokenId token : tokens) text += fmt::format("{} ", token);
    return text;
  };
  std::vector<std::string> hypotheses;
  std::vector<std::string> references;
  for (const Example& example : data_.validationExamples()) {
    hypotheses.push_back(spelled(translations[example.line]));
    references.push_back(spelled(std::span(example.sides.back()).first(example.sides.back().size() - 1)));
  }
  return TextMetric::bleu(BleuTokenizer::None).score(hypotheses, references);
}

std::optional<double> Validator::scoreByScript(const std::vector<std::string>& printed,
                                               const Progress& progress) const {
  if (settings_.script.empty()) return 0;
  std::optional<StagedFile> scratch;  // It is never committed, and so goes away again.
  return runScript([&]() -> Values {
    if (!settings_.translationOutput.empty()) return {outputPath(progress)};
    scratch.emplace(checkpoint_.folder().files().translationsForScript()).write(join(printed, "\n") + "\n");
    return {scratch->path() + StagedFile::kSuffix};
  });
}

/// The process that leads runs the script, and the others learn how that went.
std::optional<double> Validator::runScript(const std::function<Values()>& prepare) const {
  const Job& job = replicas_.job();
  std::optional<double> score;
  job.onLeader([&] {
    Values arguments = settings_.scriptArguments;
    for (std::string& added : prepare()) arguments.push_back(std::move(added));
    score = runValidationScript(settings_.script, arguments, job.stop());
  });
  if (job.shouldStop()) return std::nullopt;
  return numbersIn<double>(job.fromLeader(bytesOf(std::vector{score.value_or(0)}))).front();
}

}  // namespace verso
