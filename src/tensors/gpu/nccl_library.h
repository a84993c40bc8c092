#pragma once

#include <nccl.h>

namespace verso::gpu {

#define VERSO_NCCL_FUNCTIONS(X) \
  X(ncclGetErrorString)         \
  X(ncclGetLastError)           \
  X(ncclGetUniqueId)            \
  X(ncclCommInitRankConfig)     \
  X(ncclCommGetAsyncError)      \
  X(ncclCommFinalize)           \
  X(ncclCommDestroy)            \
  X(ncclCommAbort)              \
  X(ncclGroupStart)             \
  X(ncclGroupEnd)               \
  X(ncclReduce)                 \
  X(ncclAllReduce)              \
  X(ncclReduceScatter)          \
  X(ncclBroadcast)              \
  X(ncclAllGather)              \
  X(ncclSend)                   \
  X(ncclRecv)

/// The functions of NCCL that we call.
struct NcclLibrary {
#define VERSO_NCCL_POINTER(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  VERSO_NCCL_FUNCTIONS(VERSO_NCCL_POINTER)
#undef VERSO_NCCL_POINTER
};

/// Loads the library on first use, so that a run on one device needs none.
const NcclLibrary& ncclLibrary();

}  // namespace verso::gpu
