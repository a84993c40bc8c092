// NCCL in a CUDA build that did not find its header.

#include "common/error.h"
#include "tensors/gpu/devices.h"

namespace verso::gpu {
namespace {

[[noreturn]] void refuse() {
  throw Error("Verso was built without NCCL; install libnccl-dev and rebuild, or pass --no-nccl on one machine");
}

}  // namespace

std::string newNcclId() {
  refuse();
}

std::vector<std::unique_ptr<Collectives>> connectWithNccl(std::span<Backend* const> /*devices*/, int /*firstRank*/,
                                                          int /*ranks*/, const std::string& /*id*/) {
  refuse();
}

}  // namespace verso::gpu
