#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace verso {

using TokenId = int32_t;
using Tokens = std::vector<TokenId>;

constexpr int kMaxVocabulary = 1 << 24;
constexpr size_t kMaxVocabularyBytes = 256 << 20;

/// Asks for a random segmentation into subwords, which depends on the text and these alone.
struct Sampling {
  float alpha = 0;  ///< 0 is off. A unigram model raises probabilities to this power; BPE drops merges at this rate.
  uint64_t key = 0;
};

/// Turns text into token ids and back. It is safe to use from several threads.
class Vocabulary {
 public:
  virtual ~Vocabulary() = default;

  virtual int size() const = 0;
  virtual TokenId endId() const = 0;
  virtual TokenId unknownId() const = 0;

  /// Neither takes or gives the end token.
  virtual Tokens encode(std::string_view text) const = 0;
  virtual std::string decode(std::span<const TokenId> tokens) const = 0;

  /// Empty for an id that has no token.
  virtual std::string_view token(TokenId id) const = 0;

  // These matter only where text is not split at its spaces.

  virtual bool splitsWords() const { return false; }
  /// For text that is tokens with spaces between.
  virtual Tokens encodePieces(std::string_view text) const { return encode(text); }
  virtual bool canSample() const { return false; }
  virtual Tokens sample(std::string_view text, const Sampling& /*sampling*/) const { return encode(text); }
  /// How much of a text the token covers, in a unit whose sum is the same for every segmentation.
  virtual size_t width(TokenId /*id*/) const { return 1; }
  /// Whether the token is a byte of a character that has no piece.
  virtual bool isByte(TokenId /*id*/) const { return false; }
};

/// The tokens with spaces between.
std::string joinTokens(const Vocabulary& vocabulary, std::span<const TokenId> tokens);

bool isSentencePiece(const std::string& path);

/// One for each side, the target last.
using Vocabularies = std::vector<std::shared_ptr<const Vocabulary>>;

/// The extension gives the kind: .spm is SentencePiece, .yml, .yaml and .json map tokens to ids, and anything else
/// has one token on each line. A `size` above 0 cuts or pads the last two kinds to that size.
std::shared_ptr<const Vocabulary> loadVocabulary(const std::string& path, int size = 0);

struct VocabularyRecipe {
  int size = 0;  ///< 0 means every word, or 32,000 pieces.
  std::string sentencePieceOptions;
  int64_t sentencePieceLines = 0;  ///< The size of its sample; 0 means all.
  uint64_t seed = 0;
  bool boundsSample = false;  ///< Whether the sample is also cut to the text that this many pieces need.
  bool ofCharacters = false;  ///< Every piece is one character, or one letter of a Korean syllable.
  int threads = 1;
};

using LineVisitor = std::function<void(std::string_view)>;

/// Makes a vocabulary from the lines that `visitLines` shows it, and returns the content of a file of the kind that the
/// extension of `path` names. It holds only the words' counts, or a sample of the lines, and leaves out lines that are
/// not UTF-8.
std::string buildVocabulary(const std::string& path, const std::function<void(const LineVisitor&)>& visitLines,
                            const VocabularyRecipe& recipe);

}  // namespace verso
