#include "array_files.h"
#include "common/arrays/binary_files.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  readEveryArray(input, ".safetensors");
}

std::vector<std::string> seeds() {
  const std::string header = R"({"a":{"dtype":"BF16","shape":[2,1],"data_offsets":[0,4]},)"
                             R"("b":{"dtype":"F16","shape":[],"data_offsets":[4,6]}})";
  return {smallModel(".safetensors"), bytesOf<uint64_t>(header.size()) + header + "123456"};
}

}  // namespace verso::fuzz
