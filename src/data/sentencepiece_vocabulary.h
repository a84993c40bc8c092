#pragma once

#include "data/vocabulary.h"

namespace verso {

std::shared_ptr<const Vocabulary> loadSentencePiece(const std::string& path);

/// The content of a .spm file that splits text as the one at `path` does, and gives each token its place in `tokens` as
/// its id. Without any tokens, the ids are those of the pieces.
std::string renumberedSentencePiece(const std::string& path, const std::vector<std::string>& tokens);

/// Whether a token has the form >>deu<<, with which OPUS-MT's multilingual models are told the target language.
bool isLanguageTag(std::string_view token);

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
