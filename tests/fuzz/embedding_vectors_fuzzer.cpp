#include <cmath>
#include <stdexcept>

#include "fuzzing.h"
#include "training/embedding_vectors.h"

namespace verso::fuzz {

void parse(const std::string& input) {
  EmbeddingVectors vectors(fileHolding(input), 5, 3, 1);
  vectors.normalize();
  for (const float value : vectors.values) {
    if (!(std::abs(value) <= 1)) throw std::logic_error("a normalised table has a value beyond 1");
  }
}

std::vector<std::string> seeds() {
  return {"2 3\n0 0.5 -1e-3 +2\n4 1 2 3\n",
          "\xEF\xBB\xBF"
          "2 3\r\n\r\n1\t3e38 0 1e-60 \r\n70 1 2 3"};
}

}  // namespace verso::fuzz
