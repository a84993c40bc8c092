#pragma once

#include <string>

namespace verso::gpu {

/// One of NVIDIA's libraries, loaded for the rest of the process.
class SharedLibrary {
 public:
  /// Looks for `file` where the dynamic linker looks, and then in the toolkit of the build. `remedy` ends the errors.
  SharedLibrary(std::string name, const std::string& file, std::string remedy);

  void* function(const char* symbol) const;

 private:
  std::string name_;
  std::string remedy_;
  void* handle_;
};

}  // namespace verso::gpu

/// For a list of functions: the initialiser of a pointer to one, from a SharedLibrary called `library`.
#define VERSO_LOADED(name) reinterpret_cast<decltype(&::name)>(library.function(#name)),
