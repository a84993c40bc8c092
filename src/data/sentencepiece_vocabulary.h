#pragma once

#include "data/vocabulary.h"

namespace verso {

std::shared_ptr<const Vocabulary> loadSentencePiece(const std::string& path);

/// Keeps a uniform sample of the lines that it is shown.
class SentencePieceTrainer {
 public:
  explicit SentencePieceTrainer(VocabularyRecipe recipe) : recipe_(std::move(recipe)) {}

  void add(std::string_view line);
  /// Returns the content of the model file. `path` is for messages.
  std::string train(const std::string& path);

 private:
  VocabularyRecipe recipe_;
  std::vector<std::string> sample_;
  uint64_t seen_ = 0;
};

}  // namespace verso
