// The devices of a build without the CUDA toolkit.

#include "common/error.h"
#include "tensors/gpu/devices.h"

namespace verso::gpu {
namespace {

[[noreturn]] void refuse(const std::string& what) {
  throw Error("cannot use {}: Verso was built without CUDA; rebuild with the CUDA toolkit, or pass --cpu-threads",
              what);
}

}  // namespace

int deviceCount() {
  return 0;
}

std::unique_ptr<Backend> openDevice(int index) {
  refuse(fmt::format("GPU {}", index));
}

std::string deviceIdentity(int index) {
  refuse(fmt::format("GPU {}", index));
}

std::string newNcclId() {
  refuse("NCCL");
}

std::vector<std::unique_ptr<Collectives>> connectWithNccl(std::span<Backend* const> /*devices*/, int /*firstRank*/,
                                                          int /*ranks*/, const std::string& /*id*/) {
  refuse("NCCL");
}

std::vector<std::unique_ptr<Collectives>> connectWithCopies(std::span<Backend* const> /*devices*/) {
  refuse("GPUs");
}

}  // namespace verso::gpu
