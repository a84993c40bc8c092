#pragma once

#include <optional>

#include "data/batch.h"
#include "data/corpus.h"
#include "data/position.h"

namespace verso {

struct PairFilter;

/// How the lines of training files become a model's input.
struct TrainingText {
  TextSource source;
  std::optional<size_t> alignmentField, weightField;
  bool weighsWords = false;  ///< Otherwise there is one weight for a sentence.

  bool crop = false;          ///< Otherwise a pair with too long a side is skipped.
  std::vector<float> alphas;  ///< Of subword sampling, for the first sides.
  int allCapsEvery = 0;
  int titleCaseEvery = 0;
  bool keepsSourceText = false;
  std::shared_ptr<const PairFilter> filter;  ///< Optional.

  /// Alignments count the tokens of a source as it is written, so it cannot be brought into another Unicode form.
  size_t normalisedSides() const { return alignmentField ? 0 : source.sides() - 1; }
};

/// A line of each file, ended by a newline.
struct Record {
  int64_t line = 0;
  std::string_view text;
};

/// The line of each file in a record's text.
void splitRecord(std::string_view text, std::vector<std::string_view>& lines);

/// Something wrong with a line, for the log.
struct Notice {
  Skip reason = Skip::Encoding;
  std::string message;

  template <class Self, class Visit>
  static void visitFields(Self& self, const Visit& visit) {
    visit(self.reason, self.message);
  }
};

/// The log names this many lines for each reason.
constexpr int kNoticesOfAKind = 10;

/// What has become of some records.
struct EncodedRecords {
  Batch sentences;
  SkipCounts skipped;
  std::vector<Notice> notices;

  void note(Notice notice);

  template <class Self, class Visit>
  static void visitFields(Self& self, const Visit& visit) {
    visit(self.sentences, self.skipped, self.notices);
  }
};

/// Tokenises records and reads their annotations. The result depends on nothing but a record, the seed and the epoch.
class SentenceEncoder {
 public:
  SentenceEncoder(const TrainingText& text, const Tokenizer& tokenizer, uint64_t seed, const DataPosition& position);

  EncodedRecords encode(std::span<const Record> records);

 private:
  // Each returns false if it has skipped the record.
  bool readFields(const Record& record);
  bool tokenise();
  bool addAnnotations();
  bool skip(Skip reason, size_t field, std::string_view fault);
  void warn(Skip reason, size_t field, std::string_view fault, std::string_view outcome);

  void changeCase();
  float alphaOf(size_t side) const { return side < text_.alphas.size() ? text_.alphas[side] : 0; }

  const TrainingText& text_;
  const Tokenizer& tokenizer_;
  uint64_t samplingKey_;
  bool keepsMalformed_;
  EncodedRecords result_;

  // Of the current record.
  int64_t line_ = 0;
  std::vector<std::string_view> fields_;
  std::vector<std::string> texts_;
  std::vector<Tokens> tokens_;
};

}  // namespace verso
