#include "tensors/gpu/shared_library.h"

#include <dlfcn.h>

#include <utility>

#include "common/error.h"

namespace verso::gpu {

SharedLibrary::SharedLibrary(std::string name, const std::string& file, std::string remedy)
    : name_(std::move(name)), remedy_(std::move(remedy)), handle_(dlopen(file.c_str(), RTLD_LAZY)) {
  if (handle_ != nullptr) return;
  const std::string reason = dlerror();
  handle_ = dlopen((VERSO_CUDA_LIBRARY_DIR "/" + file).c_str(), RTLD_LAZY);
  require(handle_ != nullptr, "cannot load {} ({}); {}", name_, reason, remedy_);
}

void* SharedLibrary::function(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  require(address != nullptr, "the installed {} has no {}; {}", name_, symbol, remedy_);
  return address;
}

}  // namespace verso::gpu
