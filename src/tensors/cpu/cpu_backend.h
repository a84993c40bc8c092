#pragma once

#include <atomic>
#include <memory>

#include "tensors/backend.h"

namespace verso::cpu {

/// The cores that this process may use.
int coreCount();
/// In bytes: three quarters of what is installed.
int64_t usableMemory();

/// `memoryLimit`, in bytes, is what the back end plans for; 0 means three quarters of the machine's memory.
/// Another thread may raise `offeredThreads` above `threads`, and the next pass then takes that many.
std::unique_ptr<Backend> openBackend(int threads, int64_t memoryLimit = 0,
                                     const std::atomic<int>* offeredThreads = nullptr);

}  // namespace verso::cpu
