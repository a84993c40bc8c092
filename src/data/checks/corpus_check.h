#pragma once

#include <map>

#include "data/checks/corpus_profile.h"
#include "data/checks/pair_filter.h"
#include "data/chunked_corpus.h"

namespace verso {

struct CheckSettings {
  bool cleans = false;  ///< Whether training leaves out the pairs with a clear flaw.
  /// Pairs to validate on, if there is no validation text. Without a number, a share of the corpus.
  std::optional<int64_t> heldOut = 0;
};

/// How many of the lines that were looked at have something wrong.
struct Finding {
  static constexpr size_t kLinesNamed = 3;

  int64_t count = 0;
  int64_t among = 0;
  std::vector<int64_t> firstLines;

  void add(int64_t line);
  double share() const { return static_cast<double>(count) / static_cast<double>(std::max<int64_t>(among, 1)); }
};

/// A look at the training text for the mistakes that spoil a model. The same text always gives the same result.
struct CorpusCheck {
  /// Of a corpus beyond about 128 MB, it sees chunks from all over. Words are compared in a sample of about 4 MB.
  CorpusCheck(const ChunkedCorpus& corpus, const TextSource& text, const std::optional<Corpus>& validation,
              const CheckSettings& settings);

  bool leavesOut(Skip flaw) const { return cleans && (flaw != Skip::Validation || !isValidationMeant); }

  int64_t lines;
  bool cleans;
  PairFilter filter;  ///< It finds only the pairs that training is to leave out.
  std::vector<Slip> slips;
  std::map<Skip, Finding> flaws;
  Finding duplicates;
  bool isAllCopies = false;
  bool isValidationSwapped = false;
  bool isValidationMeant = false;  ///< So much of the corpus is in the validation text that it can be no accident.

  std::vector<std::string> heldOut;  ///< Every side of the first such line, then of the second.
  CorpusProfile profile;
};

}  // namespace verso
