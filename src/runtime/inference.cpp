#include "runtime/inference.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "config/path_values.h"
#include "config/settings/architecture.h"
#include "config/settings/data_options.h"
#include "data/long_line.h"
#include "runtime/input_status.h"
#include "tensors/cpu/cpu_backend.h"

namespace verso {
namespace {

/// One model of an ensemble, with options of its own.
struct Member {
  Member(const Config& config, const std::string& path)
      : file(path),
        architecture(config, StoredModel(file),
                     config.command() == kScore && config.flag("no-reload") ? Architecture::Use::Weights
                                                                            : Architecture::Use::Whole) {}

  size_t sources() const { return sideCount(architecture.config()) - 1; }

  void loadVocabulariesFrom(const Values& paths) {
    vocabularies = loadVocabularies(architecture.vocabularies(paths));
    architecture = architecture.withVocabularies(paths, vocabularies);
    architecture.requireOwnVocabularies();
  }

  TensorFile file;
  Architecture architecture;
  Vocabularies vocabularies;
};

/// A member with fewer sources than `widest` takes the first of them.
void loadVocabulariesLike(const Member& widest, Member& member) {
  Values paths = widest.architecture.config().list("vocabs");
  paths.erase(paths.begin() + static_cast<int64_t>(member.sources()), paths.end() - 1);
  member.loadVocabulariesFrom(paths);

  for (size_t side = 0; side < paths.size(); ++side) {
    const int own = member.vocabularies[side]->size();
    const int shared = widest.vocabularies[side < member.sources() ? side : widest.sources()]->size();
    require(own == shared, "{} has {} tokens of {}, but {} has {}; an ensemble needs the same vocabularies",
            member.file.path(), own, paths[side], widest.file.path(), shared);
  }
  require(member.architecture.config().flag("right-left") == widest.architecture.config().flag("right-left"),
          "only one of {} and {} is right-left; an ensemble needs one direction", widest.file.path(),
          member.file.path());
}

/// Finds the faults of files before any line is answered. Pipes can be read only once, so they are left alone.
void readAhead(const TextSource& source) {
  const auto isFile = [](const std::string& path) { return !LineReader::isStandardInput(path) && isRegularFile(path); };
  if (!std::all_of(source.paths.begin(), source.paths.end(), isFile)) return;
  const log::Scope silence(Observer::none());  // The pass that answers gives the warnings.
  ParallelReader reader(source);
  for (std::vector<std::string> lines; reader.next(lines);) {
  }
}

/// For lines that are taken whole, whose time and memory grow with the square of their length.
LineSource refusingHugeLines(const InferenceInput& input, Tokenizer tokenizer) {
  constexpr int kMaxWholeTokens = 10000;
  tokenizer.maxLength = std::max(tokenizer.maxLength, kMaxWholeTokens);
  const auto read = [&input, tokenizer, line = std::make_shared<int64_t>(0)](LineTexts& texts) {
    if (!input.source.read(texts)) return false;
    ++*line;
    for (size_t side = 0; side < texts.size(); ++side) {
      // Tokenising is needed only where there are bytes enough.
      require(std::ssize(texts[side]) < tokenizer.maxLength - 1 ||
                  !tokenizer.isTooLong(texts[side], tokenizer.split(texts[side], side)),
              "{}, line {}: it has {} tokens or more, or over 1 MB; split it, raise max-length, or set max-length-crop",
              input.name, *line, withCommas(tokenizer.maxLength));
    }
    return true;
  };
  return {read, input.source.wouldWait};
}

}  // namespace

InferenceInput InferenceInput::ofFiles(const TextSource& files) {
  readAhead(files);
  const auto reader = std::make_shared<ParallelReader>(files);
  return {
      files.paths[0],
      LineSource{[reader](LineTexts& line) { return reader->next(line); }, [reader] { return reader->wouldWait(); }},
      files.paths[0]};
}

InferenceInput InferenceInput::ofRows(const std::vector<LineTexts>& rows, size_t sides) {
  for (size_t row = 0; row < rows.size(); ++row) {
    require<UsageError>(rows[row].size() == sides, "row {} has {} texts, but the model and its options need {}",
                        row + 1, rows[row].size(), sides);
    for (const std::string& text : rows[row]) requireUtf8(text, "the input", static_cast<int64_t>(row) + 1);
  }
  const auto read = [&rows, next = std::make_shared<size_t>(0)](LineTexts& line) {
    if (*next == rows.size()) return false;
    line = rows[(*next)++];
    return true;
  };
  return {"the input", {read, [] { return false; }}};
}

Inference::Inference(const Config& config, std::string_view option) : config_(config), pool_(config) {
  require<UsageError>(!config.list(option).empty(), "{} needs a model file", config.mention(option));
  std::deque<Member> members;
  for (const std::string& path : config.list(option)) {
    requireModelName(path, config.mention(option));
    requireReadable(path);
    members.emplace_back(config, path);
  }
  Member& widest = *std::max_element(members.begin(), members.end(),
                                     [](const Member& a, const Member& b) { return a.sources() < b.sources(); });
  require<UsageError>(widest.sources() > 0 || config.text("alignment").empty(),
                      "{} needs a model with a source, but {} is a language model", config.mention("alignment"),
                      widest.file.path());
  widest.loadVocabulariesFrom(config.list("vocabs"));
  vocabularies_ = widest.vocabularies;
  config_ = widest.architecture.config();

  bool hasAlignments = false;
  for (Member& member : members) {
    if (&member != &widest) loadVocabulariesLike(widest, member);
    const bool aligns = !hasAlignments && member.sources() > 0;
    hasAlignments = hasAlignments || aligns;
    pool_.load((aligns ? member.architecture : member.architecture.withoutAlignments()).spec().settings, member.file);
  }
}

Tokenizer Inference::tokenizerOf(Vocabularies sides) const {
  return tokenizerFor(config_, std::move(sides), config_.integer("max-length"), cpu::coreCount());
}

void Inference::start() {
  log::observer().onStart(config_.options());
  pool_.start();
}

void Inference::run(const InferenceInput& input, Vocabularies sides, const ProcessBatches& process,
                    const StopToken& stop, std::function<void()> flush,
                    const std::function<void(const Batch&)>& noteAnswered) {
  InputStatus status(config_.command() == kDecode ? "Translating" : "Scoring", input.path);
  const BatchingSettings batching = gpuBatching_.value_or(batchingSettings(config_));
  const bool crops = config_.flag("max-length-crop");
  const bool setsAside = setsLongLinesAside_ && !crops;
  Tokenizer tokenizer = tokenizerOf(std::move(sides));
  // An alignment has a weight for every pair of tokens, even if the line is translated in parts.
  const bool takesAnyLength = crops || (setsAside && config_.text("alignment").empty());
  const LineSource source = takesAnyLength ? input.source : refusingHugeLines(input, tokenizer);
  if (!crops && !setsAside) tokenizer.maxLength = std::numeric_limits<int>::max();

  LinePipeline pipeline{.source = source,
                        .blockSize = batching.blockSize(),
                        .drivesGpus = gpuBatching_.has_value(),
                        .process = process,
                        .flush = std::move(flush)};
  pipeline.makeBatches = [&](int64_t firstLine, const std::vector<LineTexts>& block) {
    std::vector<int64_t> lines(block.size());
    std::iota(lines.begin(), lines.end(), firstLine);
    std::vector<Example> examples = tokenizer.encode(
        lines, [&](int64_t line, size_t side) -> std::string_view { return block[line - firstLine][side]; });
    const std::span aside = std::ranges::stable_partition(examples, [&](const Example& one) {
      return !setsAside || !LongLine::isNeeded(block[one.line - firstLine][0], one, tokenizer);
    });
    std::vector<Batch> longLines;
    for (const Example& example : aside)
      longLines.emplace_back(makeBatches({example}, {}).front()).sourceTexts = block[example.line - firstLine];
    examples.resize(examples.size() - aside.size());
    std::vector<Batch> batches = makeBatches(std::move(examples), batching);
    std::ranges::move(longLines, std::back_inserter(batches));
    for (const Batch& batch : batches) status.noteRead(batch);
    return batches;
  };
  pipeline.noteAnswered = [&](const Batch& batch) {
    status.noteAnswered(batch);
    if (noteAnswered) noteAnswered(batch);
  };
  answerLines(pipeline, pool_, stop);
}

}  // namespace verso
