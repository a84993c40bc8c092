#pragma once

#include "data/checks/corpus_check.h"

namespace verso {

/// What a check has found, as sentences for the user.
struct CheckReport {
  /// Where the check cleans, a corpus is refused where leaving pairs out would not mend it.
  CheckReport(const CorpusCheck& check, const TextSource& text);

  struct Line {
    std::string text;
    bool isSerious = false;
  };
  std::vector<Line> lines;

  void log() const;
};

}  // namespace verso
