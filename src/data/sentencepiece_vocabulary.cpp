#include "data/sentencepiece_vocabulary.h"

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "data/segmenter.h"
#include "tensors/functional/random.h"

namespace verso {
namespace {

constexpr int kDefaultPieces = 32000;
constexpr size_t kMaxTrainingLineBytes = 2048;

class SentencePiece final : public Vocabulary {
 public:
  explicit SentencePiece(const std::string& path) {
    requireReadable(path);
    require(processor_.Load(path).ok(), "{} is not a SentencePiece model, or is damaged", path);
    require(processor_.eos_id() >= 0, "{} has no </s>; train it with --eos_id=0", path);
    segmenter_.emplace(PieceModel::parse(processor_.serialized_model_proto()));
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

  bool canSample() const override { return segmenter_->isSupported(); }
  Tokens sample(std::string_view text, const Sampling& sampling) const override {
    return canSample() ? segmenter_->sample(text, sampling) : encode(text);
  }
  size_t width(TokenId id) const override { return processor_.IsByte(id) ? 1 : token(id).size(); }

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
};

/// Frees each line once the trainer has its copy.
class SampleIterator final : public sentencepiece::SentenceIterator {
 public:
  explicit SampleIterator(std::vector<std::string>& lines) : lines_(lines) {}

  bool done() const override { return next_ == lines_.size(); }
  void Next() override { std::string().swap(lines_[next_++]); }
  const std::string& value() const override { return lines_[next_]; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::vector<std::string>& lines_;
  size_t next_ = 0;
};

}  // namespace

std::shared_ptr<const Vocabulary> loadSentencePiece(const std::string& path) {
  return std::make_shared<SentencePiece>(path);
}

void SentencePieceTrainer::add(std::string_view line) {
  if (line.empty() || line.size() >= kMaxTrainingLineBytes) return;
  ++seen_;
  if (recipe_.sentencePieceLines == 0 || std::ssize(sample_) < recipe_.sentencePieceLines) {
    sample_.emplace_back(line);
  } else if (const uint64_t place = random::key(random::Purpose::VocabularySample, recipe_.seed, seen_) % seen_;
             place < sample_.size()) {
    sample_[place] = std::string(line);
  }
}

std::string SentencePieceTrainer::train(const std::string& path) {
  std::unordered_map<std::string, std::string> arguments{
      {"minloglevel", "2"},
      {"bos_id", "-1"},
      {"eos_id", "0"},
      {"unk_id", "1"},
      {"vocab_size", std::to_string(recipe_.size > 0 ? recipe_.size : kDefaultPieces)},
      {"hard_vocab_limit", "false"},  // A small corpus gets as many pieces as it has.
      {"max_sentence_length", std::to_string(kMaxTrainingLineBytes)}};
  for (std::string_view option : splitAt(recipe_.sentencePieceOptions, " ")) {
    if (option.starts_with("--")) option.remove_prefix(2);
    const size_t equals = option.find('=');
    arguments[std::string(option.substr(0, equals))] =
        equals == std::string_view::npos ? "" : option.substr(equals + 1);
  }
  SampleIterator sentences(sample_);
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(arguments, &sentences, &model);
  // The library's message starts with its own source line and the condition that failed, in brackets.
  std::string_view problem = status.message();
  if (const size_t end = problem.rfind("] "); end != std::string_view::npos && end + 2 < problem.size()) {
    problem.remove_prefix(end + 2);
  }
  require(status.ok(), "cannot build {}; check dim-vocabs and sentencepiece-options: {}", path, problem);
  return model;
}

}  // namespace verso
