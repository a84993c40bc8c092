#pragma once

#include <array>
#include <optional>

#include "data/piece_model.h"
#include "data/vocabulary.h"

namespace verso {

/// Splits text as SentencePiece's unigram and BPE models do. The library spends most of its time on results that we do
/// not need, and samples from a generator that cannot be seeded for each sentence.
class Segmenter {
 public:
  explicit Segmenter(PieceModel model);

  /// Whether the model is of one of those two kinds. Nothing else works otherwise.
  bool isSupported() const;

  /// The library's ids. Nothing where those depend on its version: for two segmentations with one score, for a
  /// user-defined symbol in a unigram model, and for models with unusual pieces.
  std::optional<Tokens> best(std::string_view text) const;

  Tokens sample(std::string_view text, const Sampling& sampling) const;

 private:
  static constexpr int32_t kRoot = -1;
  static constexpr int32_t kNowhere = -2;
  static constexpr TokenId kNoPiece = -1;

  /// Of the pieces' trie, which is a hash table from a parent and a byte.
  struct Node {
    int32_t parent = kNowhere;
    char byte = 0;
    bool isUserDefined = false;
    TokenId piece = kNoPiece;
    float score = 0;
  };

  /// A piece at some place in the normalised text.
  struct Span {
    int32_t start = 0;
    int32_t end = 0;
    TokenId piece = kNoPiece;
  };

  size_t slotOf(int32_t parent, char byte) const;
  int32_t walk(int32_t node, std::string_view bytes) const;
  size_t userSymbolAt(std::string_view text) const;

  std::string normalise(std::string_view text) const;
  template <class Visit>
  void visitEdges(std::string_view text, const Visit& visit) const;
  std::optional<std::vector<Span>> bestPath(std::string_view text) const;
  std::vector<Span> randomPath(std::string_view text, const Sampling& sampling) const;
  std::vector<Span> mergePairs(std::string_view text, const Sampling& sampling) const;
  Tokens tokensOf(std::string_view text, const std::vector<Span>& spans) const;

  PieceModel model_;
  std::vector<Node> nodes_;
  std::array<bool, 256> startsUserSymbol_{};
  std::array<TokenId, 256> bytePieces_{};
  Node unknown_;
  bool hasUnusualPieces_ = false;
};

}  // namespace verso
