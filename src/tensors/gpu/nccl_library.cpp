#include "tensors/gpu/nccl_library.h"

#include "tensors/gpu/shared_library.h"

namespace verso::gpu {

const NcclLibrary& ncclLibrary() {
  static const SharedLibrary library(
      "NCCL", "libnccl.so.2",
      "install libnccl2 (2.14 or later), add its folder to LD_LIBRARY_PATH, or pass --no-nccl on one machine");
  static const NcclLibrary functions{VERSO_NCCL_FUNCTIONS(VERSO_LOADED)};
  return functions;
}

}  // namespace verso::gpu
