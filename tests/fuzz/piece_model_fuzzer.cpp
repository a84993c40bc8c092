#include <stdexcept>

#include "data/segmenter.h"
#include "fuzzing.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  const Segmenter segmenter(PieceModel::parse(input));
  const std::vector<std::string> tokens{input.substr(0, 200), ""};
  if (PieceModel::parse(PieceModel::withModelTokens(input, tokens)).modelTokens != tokens)
    throw std::logic_error("a model's tokens have not survived");
  for (const std::string& text : {std::string(" ab  \uFB01 a\xFF"), input.substr(0, 100)}) {
    segmenter.best(text);
    segmenter.sample(text, {0.5F, 1});
  }
}

std::vector<std::string> seeds() {
  const auto field = [](char number, const std::string& content) {
    return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(content.size())} + content;
  };
  std::string pieces = field(1, field(1, "<unk>") + "\x18\x02");
  for (const char* text : {"a", "b", "ab", "\u2581"}) pieces += field(1, field(1, text) + "\x15\x01\x01\x80\xBF");
  const std::string rules = field(3, field(2, std::string("\x08\0\0\0\0\x80\x01\0a\x05\0\0b\0", 14)));
  return {pieces + rules, pieces + field(2, "\x18\x02"), PieceModel::withModelTokens(pieces, {"</s>", "", "ab"})};
}

}  // namespace verso::fuzz
