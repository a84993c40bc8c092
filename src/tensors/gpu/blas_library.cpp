#include "tensors/gpu/blas_library.h"

#include "tensors/gpu/shared_library.h"

namespace verso::gpu {

const BlasLibrary& blasLibrary() {
  static const SharedLibrary library("cuBLASLt", "libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR),
                                     "add its folder to LD_LIBRARY_PATH");
  static const BlasLibrary functions{VERSO_BLAS_FUNCTIONS(VERSO_LOADED)};
  return functions;
}

}  // namespace verso::gpu
