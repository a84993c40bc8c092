#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace verso {

/// A uniform sample of the lines that it is shown, within a number of lines and of bytes.
class LineSample {
 public:
  /// A limit of 0 is none.
  LineSample(int64_t maxLines, int64_t maxBytes, uint64_t seed)
      : maxLines_(maxLines), maxBytes_(maxBytes), seed_(seed) {}

  void add(std::string_view line);
  /// In the order in which they came. The sample is then empty.
  std::vector<std::string> take();

 private:
  struct Drawn {
    uint64_t lot;
    int64_t number;
    std::string text;
  };

  int64_t maxLines_, maxBytes_;
  uint64_t seed_;
  std::vector<Drawn> kept_;  ///< Those with the lowest lots, as a heap.
  uint64_t lowestDropped_ = UINT64_MAX;
  int64_t seen_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace verso
