#pragma once

#include <future>
#include <memory>
#include <vector>

#include "tensors/buffer.h"
#include "tensors/gpu/devices.h"

namespace verso::test {

/// Connected back ends. Ranks take the machine's cards in turn, so they share them if there are too few.
class GpuRanks {
 public:
  enum class Link : uint8_t { Nccl, Copies };

  GpuRanks(Link link, int count) {
    std::vector<Backend*> devices;
    devices.reserve(count);
    for (int rank = 0; rank < count; ++rank) {
      devices.push_back(backends_.emplace_back(gpu::openDevice(rank % gpu::deviceCount())).get());
    }
    links_ = link == Link::Nccl ? gpu::connectWithNccl(devices, 0, count, gpu::newNcclId())
                                : gpu::connectWithCopies(devices);
  }

  int count() const { return static_cast<int>(backends_.size()); }
  Backend& backend(int rank) const { return *backends_[rank]; }
  Collectives& link(int rank) const { return *links_[rank]; }
  void disconnect(int rank) { links_[rank].reset(); }

  /// Calls `work` for each rank on a thread of its own, and passes on an exception.
  template <class Work>
  void each(Work work) const {
    std::vector<std::future<void>> running;
    running.reserve(count());
    for (int rank = 0; rank < count(); ++rank) running.push_back(std::async(std::launch::async, work, rank));
    for (std::future<void>& done : running) done.get();
  }

 private:
  std::vector<std::unique_ptr<Backend>> backends_;
  std::vector<std::unique_ptr<Collectives>> links_;
};

}  // namespace verso::test
