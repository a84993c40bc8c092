#pragma once

#include <unordered_map>

#include "data/vocabulary.h"

// Vocabularies whose tokens are the pieces of a line between spaces.
namespace verso {

/// How lists of tokens spell the two that every vocabulary has.
inline constexpr const char* kEndToken = "</s>";
inline constexpr const char* kUnknownToken = "<unk>";

enum class WordFormat { Yaml, Json, Lines };

std::shared_ptr<const Vocabulary> loadWordVocabulary(const std::string& path, WordFormat format, int size);
/// `source` names the text in messages.
std::shared_ptr<const Vocabulary> parseWordVocabulary(const std::string& yaml, const std::string& source, int size);

/// The token of each id of any vocabulary, with those two spelt as above.
std::vector<std::string> tokensOf(const Vocabulary& vocabulary);

/// The text of a vocabulary file, from the token of each id. An empty token is an unused id.
std::string wordVocabularyText(const std::vector<std::string>& tokens, WordFormat format);

class WordCounts {
 public:
  void add(std::string_view line);

  /// The text of a vocabulary file: </s>, <unk>, then words by falling count. A `size` of 0 keeps them all.
  std::string toVocabulary(WordFormat format, int size) const;

 private:
  std::unordered_map<std::string, int64_t> counts_;
};

}  // namespace verso
