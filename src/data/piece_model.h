#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace verso {

/// Stands for a space in a piece.
constexpr std::string_view kSpaceMark = "\u2581";

/// The byte that a piece of the form <0xAB> stands for.
std::optional<unsigned char> byteOfPiece(std::string_view token);

/// What segmenting needs of a SentencePiece model. The library's installed headers do not show it.
struct PieceModel {
  // The numbers are those of the file.
  enum class Algorithm { Unigram = 1, BytePairs = 2 };
  enum class Kind { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

  struct Piece {
    std::string text;
    float score = 0;
    Kind kind = Kind::Normal;
  };

  std::vector<Piece> pieces;
  Algorithm algorithm = Algorithm::Unigram;
  bool fallsBackToBytes = false;
  bool spaceIsSuffix = false;
  bool addsSpace = true;
  bool removesExtraSpaces = true;
  bool escapesSpaces = true;
  std::string rules;  ///< Of normalisation: a trie's size in 32 bits, the trie, and the replacements that it points to.
  /// Verso's addition to the format, for a translation model whose ids are not those of the pieces: the token of each
  /// of its ids. An empty one is an id without a token.
  std::vector<std::string> modelTokens;

  /// From the protocol buffer.
  static PieceModel parse(std::string_view message);
  /// The protocol buffer with these `modelTokens` in place of any that it has.
  static std::string withModelTokens(std::string_view message, const std::vector<std::string>& tokens);

  /// The protocol buffer without the paths and the sample sentences that the trainer may have recorded in it.
  static std::string withoutTrainingText(std::string_view message);

  struct Replacement {
    std::string_view text;
    size_t replaced = 0;  ///< Bytes; 0 if no rule applies.
  };
  /// By the longest rule for the start of `text`.
  Replacement replacementFor(std::string_view text) const;
};

}  // namespace verso
