#include "cli/inference.h"

#include <algorithm>
#include <filesystem>

#include "cli/data_options.h"
#include "cli/model_options.h"
#include "cli/paths.h"
#include "common/error.h"
#include "common/log.h"

namespace verso::cli {
namespace {

/// Finds files of unequal length before any output is written. Pipes can be read only once, so they are left alone.
void compareLengths(const Values& paths) {
  const auto isFile = [](const std::string& path) {
    return !LineReader::isStandardInput(path) && std::filesystem::is_regular_file(path);
  };
  if (paths.size() < 2 || !std::all_of(paths.begin(), paths.end(), isFile)) return;
  ParallelReader reader({paths});
  for (std::vector<std::string> lines; reader.next(lines);) {
  }
}

}  // namespace

Inference::Inference(Config& config, const std::string& modelPath, Values inputs)
    : config_(config), inputs_(std::move(inputs)), device_(std::move(openDevices(config).front())) {
  requireReadable(modelPath);
  const NpzReader file(modelPath);
  const bool usesStoredOptions = config.command() != kScore || !config.flag("no-reload");
  Architecture architecture(config, &file, usesStoredOptions);
  vocabularies_ = architecture.loadVocabularies();
  compareLengths(inputs_);
  reader_.emplace(TextSource{inputs_});

  model_ = createModel(architecture.settings());
  model_->parameters().allocate(*device_.backend, device_.workingType);
  model_->parameters().load(file);

  requireOtherFile(config, "output", {inputs_, config.list("vocabs"), {modelPath}});
  output_.emplace(config.text("output"));
}

std::vector<Example> Inference::readBlock(int64_t size) {
  const int64_t firstLine = reader_->linesRead();
  std::vector<std::vector<std::string>> texts;
  std::vector<int64_t> lines;
  for (std::vector<std::string> line; std::ssize(texts) < size && reader_->next(line);) {
    lines.push_back(firstLine + std::ssize(texts));
    texts.push_back(line);
  }
  const Tokenizer tokenizer = tokenizerFor(
      config_, {vocabularies_.begin(), vocabularies_.begin() + std::ssize(inputs_)}, config_.integer("max-length"));
  std::vector<Example> examples = tokenizer.encode(
      lines, [&](int64_t line, size_t stream) -> std::string_view { return texts[line - firstLine][stream]; });
  for (const Example& example : examples) {
    if (!example.cropped || config_.flag("max-length-crop")) continue;
    log::warn("{}, line {}: cropped to max-length {}", inputs_[0], example.line + 1, tokenizer.maxLength);
  }
  return examples;
}

void Inference::run(const std::function<std::vector<std::string>(Graph&, const Batch&)>& process,
                    const std::function<void(int64_t, const std::string&)>& emit) {
  log::info("Running on {}, in {}", device_.backend->describe(), nameOf(device_.workingType));
  Graph graph(*device_.backend, device_.workingType);
  const BatchingSettings batching = batchingSettings(config_);
  while (true) {
    const int64_t firstLine = reader_->linesRead();
    std::vector<Example> block = readBlock(batching.blockSize());
    if (block.empty()) return;

    std::vector<std::string> texts(block.size());
    for (const Batch& batch : makeBatches(std::move(block), batching)) {
      std::vector<std::string> results = process(graph, batch);
      for (int64_t i = 0; i < batch.size(); ++i) texts[batch.lines[i] - firstLine] = std::move(results[i]);
    }
    for (int64_t i = 0; i < std::ssize(texts); ++i) emit(firstLine + i, texts[i]);
    output_->flush();
  }
}

DetailFields::DetailFields(const Config& config) : wordScores_(config.flag("word-scores")) {
  const std::string& text = config.text("alignment");
  const double threshold = parseNumber(text).value_or(0);
  if (text == "soft") {
    alignment_ = {AlignmentFormat::Kind::Soft};
  } else if (text == "hard" || threshold == 1) {
    alignment_ = {AlignmentFormat::Kind::Hard};
  } else if (!text.empty()) {
    require<UsageError>(threshold > 0 && threshold < 1,
                        "{} is '{}', but should be hard, soft or a threshold between 0 and 1",
                        config.mention("alignment"), text);
    alignment_ = {AlignmentFormat::Kind::Threshold, static_cast<float>(threshold)};
  }
}

std::string DetailFields::operator()(const ScoredSentence& sentence) const {
  std::string fields = alignment_ ? " ||| " + (*alignment_)(sentence.alignment) : "";
  if (!wordScores_) return fields;
  fields += " ||| WordScores=";
  for (const float score : sentence.tokenScores) fields += fmt::format(" {:.5f}", score);
  return fields;
}

}  // namespace verso::cli
