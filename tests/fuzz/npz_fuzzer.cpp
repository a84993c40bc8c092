// An array's .npy header is parsed before its checksum is compared, so changed headers reach the parser too.

#include "array_files.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  readEveryArray(input);
}

std::vector<std::string> seeds() {
  return {smallModel(".npz")};
}

}  // namespace verso::fuzz
