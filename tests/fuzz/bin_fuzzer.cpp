#include "array_files.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  readEveryArray(input);
}

std::vector<std::string> seeds() {
  return {smallModel(".bin")};
}

}  // namespace verso::fuzz
