#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <vector>

#include "tensors/gpu/nccl_library.h"
#include "tensors/gpu/transport.h"

namespace verso::gpu {

/// NCCL's communicators for the ranks of this process. They are non-blocking, so a call that waits for other processes
/// can be interrupted. Every function throws an Error if NCCL fails, after which only `abort` may be called.
class NcclCommunicators {
 public:
  /// Waiting ends with an Error once `interrupted` is set.
  explicit NcclCommunicators(const std::atomic<bool>& interrupted) : interrupted_(interrupted) {}

  void connect(const std::vector<int>& cards, int firstRank, int ranks, const std::string& id);
  /// Returns when the kernels are on their streams.
  void launch(const std::vector<Request>& requests);
  /// Whether NCCL is still at work on the last call.
  bool poll(const char* action) const;
  /// Completes all transfers, and frees the communicators.
  void close();
  /// Ends all transfers, and frees the communicators that are left.
  void abort() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  template <class Calls>
  void inGroup(const char* action, Clock::time_point deadline, Calls calls);

  const std::atomic<bool>& interrupted_;
  std::vector<ncclComm_t> handles_;
  int firstRank_ = 0;
  int ranks_ = 0;
};

}  // namespace verso::gpu
