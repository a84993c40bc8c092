#pragma once

#include "cli/config.h"
#include "cli/devices.h"
#include "data/corpus.h"
#include "search/scoring.h"

namespace verso::cli {

/// What decoding and scoring share: a trained model on a device, and a pass over the input in batches.
class Inference {
 public:
  /// `inputs` are the sources, and the target when scoring.
  Inference(Config& config, const std::string& modelPath, Values inputs);

  const Model& model() const { return *model_; }
  const Vocabularies& vocabularies() const { return vocabularies_; }
  const Vocabulary& target() const { return *vocabularies_.back(); }

  /// Has `process` give a text for each sentence of each batch, and passes those to `emit` in the order of the input.
  /// The output is flushed after every block, so that a program can wait for its answer.
  void run(const std::function<std::vector<std::string>(Graph&, const Batch&)>& process,
           const std::function<void(int64_t line, const std::string& text)>& emit);

  LineWriter& output() { return *output_; }

 private:
  std::vector<Example> readBlock(int64_t size);

  const Config& config_;
  Values inputs_;
  Device device_;

  Vocabularies vocabularies_;
  std::unique_ptr<Model> model_;
  std::optional<ParallelReader> reader_;
  std::optional<LineWriter> output_;
};

/// The optional fields after a translation or a score: " ||| alignment ||| WordScores= ...".
class DetailFields {
 public:
  explicit DetailFields(const Config& config);

  bool empty() const { return !alignment_ && !wordScores_; }
  std::string operator()(const ScoredSentence& sentence) const;

 private:
  std::optional<AlignmentFormat> alignment_;
  bool wordScores_;
};

}  // namespace verso::cli
