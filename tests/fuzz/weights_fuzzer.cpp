#include "records.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  for (const bool weighsWords : {false, true}) {
    encodeRecord({.source = {{"source", "target", "weights"}, 0, {0, 1}}, .weightField = 2, .weighsWords = weighsWords},
                 "a a b\na b a a a\n" + firstLine(input));
  }
}

std::vector<std::string> seeds() {
  return {"0.5", "1 0 +2 -1e-3 .5", "1 1 1 1 1 3e38"};
}

}  // namespace verso::fuzz
