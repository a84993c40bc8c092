#include "shortlist_fuzzing.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  checkShortlist({.path = fileHolding(input), .first = 1, .best = 2});
}

std::vector<std::string> seeds() {
  return {kLexicalTable};
}

}  // namespace verso::fuzz
