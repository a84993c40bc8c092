#include "data/subwords.h"

#include <algorithm>

#include "common/text.h"
#include "data/piece_model.h"

namespace verso {
namespace {

constexpr std::string_view kContinuationMark = "@@ ";

}  // namespace

Subwords subwordsOf(const std::vector<std::string>& lines) {
  const auto linesWith = [&](std::string_view mark) {
    return std::ranges::count_if(lines, [&](const std::string& line) { return line.find(mark) != std::string::npos; });
  };
  // SentencePiece marks every word, but BPE only those that it splits.
  if (2 * linesWith(kSpaceMark) > std::ssize(lines)) return Subwords::SentencePiece;
  return 100 * linesWith(kContinuationMark) > std::ssize(lines) ? Subwords::BytePairs : Subwords::None;
}

std::string joinSubwords(std::string_view line, Subwords subwords) {
  if (subwords == Subwords::None) return std::string(line);
  std::string text;
  if (subwords == Subwords::BytePairs) {
    text = replaceAll(std::string(line) + " ", kContinuationMark, "");
    return text.substr(0, text.find_last_not_of(' ') + 1);
  }
  for (const std::string_view piece : splitAt(line, " ")) {
    const auto byte = byteOfPiece(piece);
    byte ? text.append(1, static_cast<char>(*byte)) : text.append(piece);
  }
  return replaceAll(text.substr(text.starts_with(kSpaceMark) ? kSpaceMark.size() : 0), kSpaceMark, " ");
}

}  // namespace verso
