#pragma once

#include <stdexcept>

#include "fuzzing.h"
#include "search/shortlist.h"

// What the targets for the two forms of a shortlist share.
namespace verso::fuzz {

constexpr const char* kLexicalTable = "a b 0.5\nb a 1e-3\nc\ta\t0.25\r\nNULL a 1\nother b 0.1\n";

inline const Vocabulary& fewWords() {
  static const auto words = loadVocabulary(fileHolding("</s>\n<unk>\na\nb\nc\n", ".txt"));
  return *words;
}

/// Whatever was accepted must be safe to use, and must survive conversion.
inline void checkShortlist(const ShortlistSettings& settings) {
  const Shortlist shortlist(settings, fewWords(), fewWords());
  const Shortlist converted({fileHolding(shortlist.toBinary(), ".bin")}, fewWords(), fewWords());
  const Tokens source{0, 1, 2, 3, 4};
  const Tokens candidates = shortlist.candidates(source, false);
  if (candidates.front() < 0 || candidates.back() >= fewWords().size() || converted.toBinary() != shortlist.toBinary())
    throw std::logic_error("a shortlist has ids out of range, or changes when it is converted");
}

}  // namespace verso::fuzz
