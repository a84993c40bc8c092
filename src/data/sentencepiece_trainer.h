#pragma once

#include <set>

#include "data/line_sample.h"
#include "data/vocabulary.h"

namespace verso {

/// Builds a SentencePiece model that gives text back as it was written, from a uniform sample of the lines that it is
/// shown. The recipe's own options win over its choices.
class SentencePieceTrainer {
 public:
  explicit SentencePieceTrainer(VocabularyRecipe recipe);

  /// The line must be UTF-8.
  void add(std::string_view line);
  /// Returns the content of the model file. `path` is for messages.
  std::string train(const std::string& path);

 private:
  VocabularyRecipe recipe_;
  int pieces_;
  LineSample sample_;
  std::set<std::string> languageTags_;
};

}  // namespace verso
