#pragma once

#include <algorithm>
#include <future>
#include <vector>

namespace verso {

/// Divides `count` lines among up to `threads` threads, and returns work(first, end) for each part, in order.
template <class Work>
auto inParts(size_t count, int threads, const Work& work) {
  constexpr size_t kLinesWorthAThread = 256;
  using Result = decltype(work(count, count));
  const size_t parts = std::clamp<size_t>(count / kLinesWorthAThread, 1, threads);
  std::vector<std::future<Result>> others;
  others.reserve(parts);
  for (size_t part = 1; part < parts; ++part)
    others.push_back(std::async(std::launch::async, work, count * part / parts, count * (part + 1) / parts));
  std::vector<Result> results;
  results.reserve(parts);
  results.push_back(work(0, count / parts));
  for (auto& other : others) results.push_back(other.get());
  return results;
}

}  // namespace verso
