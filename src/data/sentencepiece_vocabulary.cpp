#include "data/sentencepiece_vocabulary.h"

#include <sentencepiece_processor.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <utility>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "data/language_tags.h"
#include "data/segmenter.h"
#include "data/word_vocabulary.h"

namespace verso {
namespace {

class SentencePiece final : public Vocabulary {
 public:
  explicit SentencePiece(const std::string& path) {
    requireReadable(path);
    std::error_code notAFile;
    require(std::filesystem::file_size(path, notAFile) <= kMaxVocabularyBytes && processor_.Load(path).ok(),
            "{} is not a SentencePiece model, or is damaged", path);
    PieceModel model = PieceModel::parse(serialized());
    modelTokens_ = std::exchange(model.modelTokens, {});
    segmenter_.emplace(std::move(model));
  }

  std::string serialized() const { return processor_.serialized_model_proto(); }
  const std::vector<std::string>& modelTokens() const { return modelTokens_; }

  /// Unlike ids, these spell out what the model does not know.
  std::vector<std::string> spell(std::string_view text) const {
    std::vector<std::string> pieces;
    check(processor_.Encode(text, &pieces));
    return pieces;
  }

  /// A piece that the model does not know stays as it is.
  std::string join(const std::vector<std::string>& pieces) const {
    std::string text;
    check(processor_.Decode(pieces, &text));
    return text;
  }

  int size() const override { return processor_.GetPieceSize(); }
  TokenId endId() const override { return processor_.eos_id(); }
  TokenId unknownId() const override { return processor_.unk_id(); }
  std::string_view token(TokenId id) const override { return processor_.IdToPiece(id); }

  Tokens encode(std::string_view text) const override {
    if (std::optional<Tokens> tokens = segmenter_->best(text)) return std::move(*tokens);
    Tokens tokens;
    check(processor_.Encode(text, &tokens));
    return tokens;
  }

  Tokens encodePieces(std::string_view text) const override {
    Tokens tokens;
    for (const std::string_view piece : splitAt(text, " ")) {
      const TokenId id = processor_.PieceToId(piece);
      tokens.push_back(id == endId() ? unknownId() : id);  // Text that spells it must not end a sentence.
    }
    return tokens;
  }

  bool splitsWords() const override { return true; }
  bool canSample() const override { return segmenter_->isSupported(); }
  Tokens sample(std::string_view text, const Sampling& sampling) const override {
    return canSample() ? segmenter_->sample(text, sampling) : encode(text);
  }
  size_t width(TokenId id) const override { return isByte(id) ? 1 : token(id).size(); }
  bool isByte(TokenId id) const override { return processor_.IsByte(id); }

  std::string decode(std::span<const TokenId> tokens) const override {
    std::string text;
    check(processor_.Decode(Tokens(tokens.begin(), tokens.end()), &text));
    return text;
  }

 private:
  static void check(const sentencepiece::util::Status& status) {
    require(status.ok(), "SentencePiece failed: {}", status.message());
  }

  sentencepiece::SentencePieceProcessor processor_;
  std::optional<Segmenter> segmenter_;
  std::vector<std::string> modelTokens_;
};

/// Splits text with SentencePiece, and takes the ids from another list of tokens, as OPUS-MT's models do. That list
/// may lack pieces, and may have more tokens: those of the other language, and language tags.
class RenumberedPieces final : public Vocabulary {
 public:
  RenumberedPieces(std::shared_ptr<const SentencePiece> pieces, const std::string& path)
      : pieces_(std::move(pieces)), tokens_(pieces_->modelTokens()) {
    require(tokens_.size() <= kMaxVocabulary, "{} has more than {} tokens", path, kMaxVocabulary);
    for (TokenId id = 0; id < size(); ++id) {
      if (!tokens_[id].empty()) ids_.emplace(tokens_[id], id);
    }
    require(ids_.contains(kEndToken) && ids_.contains(kUnknownToken), "{} must have the tokens {} and {}", path,
            kEndToken, kUnknownToken);
    unknownId_ = ids_[kUnknownToken];
    endId_ = std::exchange(ids_[kEndToken], unknownId_);  // Text that spells it must not end a sentence.
    for (TokenId piece = 0; piece < pieces_->size(); ++piece) idOfPiece_.push_back(idOf(pieces_->token(piece)));
  }

  int size() const override { return static_cast<int>(tokens_.size()); }
  TokenId endId() const override { return endId_; }
  TokenId unknownId() const override { return unknownId_; }
  std::string_view token(TokenId id) const override { return tokens_[id]; }

  Tokens encode(std::string_view text) const override {
    Tokens tokens = takeLanguageTag(text);
    const Tokens pieces = pieces_->encode(text);
    if (std::find(pieces.begin(), pieces.end(), pieces_->unknownId()) == pieces.end()) {
      for (const TokenId piece : pieces) tokens.push_back(idOfPiece_[piece]);
    } else {
      // A character that this language lacks may be a token of the other.
      for (const std::string& piece : pieces_->spell(text)) tokens.push_back(idOf(piece));
    }
    return tokens;
  }

  Tokens encodePieces(std::string_view text) const override {
    Tokens tokens;
    for (const std::string_view piece : splitAt(text, " ")) tokens.push_back(idOf(piece));
    return tokens;
  }

  bool splitsWords() const override { return true; }
  bool canSample() const override { return pieces_->canSample(); }

  /// An unknown token hides text, so a sentence with one in either segmentation keeps the best.
  Tokens sample(std::string_view text, const Sampling& sampling) const override {
    Tokens best = encode(text);
    Tokens sampled = takeLanguageTag(text);
    for (const TokenId piece : pieces_->sample(text, sampling)) sampled.push_back(idOfPiece_[piece]);
    const auto hidesText = [&](const Tokens& tokens) {
      return std::count(tokens.begin(), tokens.end(), unknownId_) > 0;
    };
    return hidesText(best) || hidesText(sampled) ? std::move(best) : std::move(sampled);
  }

  size_t width(TokenId id) const override {
    const Tokens piece = pieces_->encodePieces(token(id));
    return piece.size() == 1 && piece[0] != pieces_->unknownId() ? pieces_->width(piece[0]) : token(id).size();
  }

  bool isByte(TokenId id) const override { return byteOfPiece(token(id)).has_value(); }

  std::string decode(std::span<const TokenId> tokens) const override {
    std::vector<std::string> pieces;
    for (const TokenId id : tokens) {
      if (!tokens_[id].empty()) pieces.push_back(tokens_[id]);
    }
    // The other language's tokens keep their marks for a space.
    const std::string text = replaceAll(pieces_->join(pieces), kSpaceMark, " ");
    return text.substr(std::min(text.find_first_not_of(' '), text.size()));
  }

 private:
  TokenId idOf(std::string_view token) const {
    const auto found = ids_.find(token);
    return found != ids_.end() ? found->second : unknownId_;
  }

  /// Removes a known tag from the start of a text, and returns its id.
  Tokens takeLanguageTag(std::string_view& text) const {
    const size_t end = text.starts_with(">>") ? text.find("<<") : std::string_view::npos;
    if (end == std::string_view::npos || !ids_.contains(text.substr(0, end + 2))) return {};
    const TokenId tag = idOf(text.substr(0, end + 2));
    text.remove_prefix(end + 2);
    return {tag};
  }

  std::shared_ptr<const SentencePiece> pieces_;
  const std::vector<std::string>& tokens_;
  std::unordered_map<std::string_view, TokenId> ids_;
  Tokens idOfPiece_;
  TokenId endId_ = 0;
  TokenId unknownId_ = 0;
};

}  // namespace

std::shared_ptr<const Vocabulary> loadSentencePiece(const std::string& path) {
  auto pieces = std::make_shared<const SentencePiece>(path);
  if (!pieces->modelTokens().empty()) return std::make_shared<RenumberedPieces>(std::move(pieces), path);
  require(pieces->endId() >= 0, "{} has no </s>; train it with --eos_id=0", path);
  return pieces;
}

std::string renumberedSentencePiece(const std::string& path, const std::vector<std::string>& tokens) {
  const SentencePiece pieces(path);
  // Where it would change nothing, the file stays one that Marian can use.
  const bool changesNothing =
      pieces.endId() >= 0 && tokens == tokensOf(pieces) && std::none_of(tokens.begin(), tokens.end(), isLanguageTag);
  return PieceModel::withModelTokens(pieces.serialized(), changesNothing ? std::vector<std::string>() : tokens);
}

}  // namespace verso
