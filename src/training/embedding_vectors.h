#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace verso {

/// A table of embeddings from a text file whose first line is "count width", and whose others are "id value...".
struct EmbeddingVectors {
  std::vector<float> values;
  int64_t rowsRead = 0;
  int64_t rowsBeyondTable = 0;

  /// The rows that the file lacks are drawn from a normal distribution, as a function of `key` and their id.
  EmbeddingVectors(const std::string& path, int64_t rows, int64_t width, uint64_t key);

  /// Divides the whole table by its Frobenius norm.
  void normalize();
};

}  // namespace verso
