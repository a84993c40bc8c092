#include "data/line_sample.h"

#include <algorithm>
#include <utility>

#include "tensors/functional/random.h"

namespace verso {

void LineSample::add(std::string_view line) {
  const uint64_t lot = random::key(random::Purpose::VocabularySample, seed_, ++seen_);
  if (lot > lowestDropped_) return;
  kept_.push_back({lot, seen_, std::string(line)});
  bytes_ += std::ssize(line);
  std::ranges::push_heap(kept_, {}, &Drawn::lot);
  while ((maxLines_ > 0 && std::ssize(kept_) > maxLines_) || (maxBytes_ > 0 && bytes_ > maxBytes_)) {
    std::ranges::pop_heap(kept_, {}, &Drawn::lot);
    lowestDropped_ = kept_.back().lot;
    bytes_ -= std::ssize(kept_.back().text);
    kept_.pop_back();
  }
}

std::vector<std::string> LineSample::take() {
  std::ranges::sort(kept_, {}, &Drawn::number);
  std::vector<std::string> lines;
  lines.reserve(kept_.size());
  for (Drawn& drawn : std::exchange(kept_, {})) lines.push_back(std::move(drawn.text));
  bytes_ = 0;
  return lines;
}

}  // namespace verso
