#pragma once

#include <optional>

#include "search/scoring.h"

namespace verso {

/// Token scores and the alignment include </s>, unless the length limit came first. Tokens are in the model's order.
struct Translation : ScoredSentence {
  Tokens tokens;                    ///< Without </s>.
  float logProbability = 0;         ///< The sum of its tokens' scores.
  float score = 0;                  ///< After the word penalty and length normalisation.
  std::vector<float> memberScores;  ///< The log-probability under each model, without its weight or any noise.
  bool isCut = false;               ///< Whether the length limit came before </s>.
  std::vector<size_t> joints;       ///< In the translation of a long line, the tokens before each further part.

  std::string text(const Tokenizer& tokenizer) const;
};

/// The optional fields after a translation or a score: " ||| alignment ||| WordScores= ...".
struct DetailFields {
  std::optional<AlignmentFormat> alignment;
  bool wordScores = false;

  bool empty() const { return !alignment && !wordScores; }
  std::string operator()(const ScoredSentence& sentence) const;
};

/// How the translations of a sentence are printed.
struct TranslationFormat {
  bool nBest = false;
  DetailFields details;

  /// The text and its details. It is one line, whatever the tokens spell.
  std::string line(const Tokenizer& tokenizer, const Translation& translation) const;
  /// The `line` of the best translation, or the lines of an n-best list for sentence `number`. No newline ends it.
  std::string operator()(const Tokenizer& tokenizer, int64_t number, const std::vector<Translation>& beam) const;
};

}  // namespace verso
