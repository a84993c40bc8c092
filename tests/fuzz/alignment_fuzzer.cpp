#include "records.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  encodeRecord({.source = {{"source", "target", "links"}, 0, {0, 1}}, .alignmentField = 2},
               "a a b a a b\na b a a a\n" + firstLine(input));
}

std::vector<std::string> seeds() {
  return {"0-0 1-2 5-4", "", "6-5 6-5  2-0"};
}

}  // namespace verso::fuzz
