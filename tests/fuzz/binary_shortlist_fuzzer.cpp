#include "shortlist_fuzzing.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  // The checksum would turn nearly every input away before the rest is tried.
  checkShortlist({.path = fileHolding(input, ".bin"), .verifiesChecksum = false});
}

std::vector<std::string> seeds() {
  return {Shortlist({fileHolding(kLexicalTable)}, fewWords(), fewWords()).toBinary()};
}

}  // namespace verso::fuzz
