#include "tensors/gpu/nccl_communicators.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "common/error.h"
#include "tensors/gpu/devices.h"

namespace verso::gpu {
namespace {

using Kind = Transfer::Kind;

constexpr std::chrono::minutes kConnectingLimit{5};
constexpr std::chrono::minutes kClosingLimit{1};
constexpr std::chrono::microseconds kPollingPause{20};

bool isAccepted(ncclResult_t status) {
  return status == ncclSuccess || status == ncclInProgress;
}

void checkNccl(ncclResult_t status, const char* action) {
  if (isAccepted(status)) return;
  std::string detail = ncclLibrary().ncclGetLastError(nullptr);
  std::replace(detail.begin(), detail.end(), '\n', ' ');
  throw Error("NCCL could not {}: {}{}{}", action, ncclLibrary().ncclGetErrorString(status), detail.empty() ? "" : "; ",
              detail);
}

size_t bytesOf(const Tensor& tensor) {
  return tensor.size() * sizeOf(tensor.type);
}

ncclDataType_t summedType(const Tensor& tensor) {
  return tensor.type == Type::Float64 ? ncclFloat64 : ncclFloat32;
}

/// Whether `transfers` begins with a sum or a broadcast for each rank in turn, of equal slices that lie end to end.
bool beginsWithSlices(std::span<const Transfer> transfers, int ranks) {
  const Transfer& first = transfers.front();
  if ((first.kind != Kind::Sum && first.kind != Kind::Broadcast) || std::ssize(transfers) < ranks) return false;
  for (int rank = 0; rank < ranks; ++rank) {
    const auto& [kind, tensor, peer] = transfers[rank];
    if (kind != first.kind || peer != rank || tensor.type != first.tensor.type ||
        tensor.size() != first.tensor.size() ||
        tensor.data != first.tensor.row<std::byte>() + rank * bytesOf(first.tensor)) {
      return false;
    }
  }
  return true;
}

/// A reduce-scatter or an all-gather keeps every link busy, which one transfer for each root does not.
ncclResult_t callForSlices(std::span<const Transfer> slices, int rank, ncclComm_t handle, cudaStream_t stream) {
  void* all = slices.front().tensor.data;
  const Tensor& own = slices[rank].tensor;
  return slices.front().kind == Kind::Sum
             ? ncclLibrary().ncclReduceScatter(all, own.data, own.size(), summedType(own), ncclSum, handle, stream)
             : ncclLibrary().ncclAllGather(own.data, all, bytesOf(own), ncclUint8, handle, stream);
}

ncclResult_t callFor(const Transfer& transfer, ncclComm_t handle, cudaStream_t stream) {
  const NcclLibrary& nccl = ncclLibrary();
  const auto& [kind, tensor, peer] = transfer;
  switch (kind) {
    case Kind::Sum:
      return nccl.ncclReduce(tensor.data, tensor.data, tensor.size(), summedType(tensor), ncclSum, peer, handle,
                             stream);
    case Kind::SumToAll:
      return nccl.ncclAllReduce(tensor.data, tensor.data, tensor.size(), summedType(tensor), ncclSum, handle, stream);
    case Kind::Broadcast:
      return nccl.ncclBroadcast(tensor.data, tensor.data, bytesOf(tensor), ncclUint8, peer, handle, stream);
    case Kind::Send:
      return nccl.ncclSend(tensor.data, bytesOf(tensor), ncclUint8, peer, handle, stream);
    case Kind::Receive:
      return nccl.ncclRecv(tensor.data, bytesOf(tensor), ncclUint8, peer, handle, stream);
  }
  return ncclInvalidArgument;
}

}  // namespace

std::string newNcclId() {
  ncclUniqueId id{};
  checkNccl(ncclLibrary().ncclGetUniqueId(&id), "name the job");
  return {id.internal, sizeof(id.internal)};
}

/// `calls` takes the place of a rank in this process, and returns NCCL's status. It must not throw.
template <class Calls>
void NcclCommunicators::inGroup(const char* action, Clock::time_point deadline, Calls calls) {
  checkNccl(ncclLibrary().ncclGroupStart(), action);
  ncclResult_t status = ncclSuccess;
  for (size_t place = 0; place < handles_.size() && isAccepted(status); ++place) status = calls(place);
  const ncclResult_t ofGroup = ncclLibrary().ncclGroupEnd();
  checkNccl(status, action);
  checkNccl(ofGroup, action);
  while (poll(action)) {
    require(!interrupted_, "the transfers between GPUs were aborted");
    require(Clock::now() < deadline, "NCCL could not {}: another rank does not answer; set NCCL_DEBUG=INFO to see why",
            action);
    std::this_thread::sleep_for(kPollingPause);
  }
}

void NcclCommunicators::connect(const std::vector<int>& cards, int firstRank, int ranks, const std::string& id) {
  for (const int card : cards) {
    require(std::count(cards.begin(), cards.end(), card) == 1,
            "NCCL cannot put two replicas on GPU {}; pass --no-nccl, or name each device once", card);
  }
  ncclUniqueId job{};
  require(id.size() == sizeof(job.internal), "NCCL's name for the job has {} bytes, not {}", id.size(),
          sizeof(job.internal));
  std::memcpy(job.internal, id.data(), id.size());
  firstRank_ = firstRank;
  ranks_ = ranks;
  handles_.resize(cards.size());
  inGroup("connect the GPUs", Clock::now() + kConnectingLimit, [&](size_t place) {
    if (cudaSetDevice(cards[place]) != cudaSuccess) return ncclUnhandledCudaError;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    return ncclLibrary().ncclCommInitRankConfig(&handles_[place], ranks, job, firstRank + static_cast<int>(place),
                                                &config);
  });
}

// NCCL connects two ranks when they first exchange something, so this may wait for the slowest process.
void NcclCommunicators::launch(const std::vector<Request>& requests) {
  inGroup("start a transfer", Clock::time_point::max(), [&](size_t place) {
    const int rank = firstRank_ + static_cast<int>(place);
    cudaStream_t stream = requests[place].stream;
    ncclResult_t status = ncclSuccess;
    for (std::span rest(requests[place].group); !rest.empty() && isAccepted(status);) {
      const bool isSliced = beginsWithSlices(rest, ranks_);
      status = isSliced ? callForSlices(rest, rank, handles_[place], stream)
                        : callFor(rest.front(), handles_[place], stream);
      rest = rest.subspan(isSliced ? ranks_ : 1);
    }
    return status;
  });
}

bool NcclCommunicators::poll(const char* action) const {
  bool isBusy = false;
  for (size_t place = 0; place < handles_.size(); ++place) {
    ncclResult_t state = ncclSuccess;
    checkNccl(ncclLibrary().ncclCommGetAsyncError(handles_[place], &state), action);
    if (!isAccepted(state)) checkNccl(state, fmt::format("{} on rank {}", action, firstRank_ + place).c_str());
    isBusy = isBusy || state == ncclInProgress;
  }
  return isBusy;
}

void NcclCommunicators::close() {
  const char* action = "close its connections";
  inGroup(action, Clock::now() + kClosingLimit,
          [&](size_t place) { return ncclLibrary().ncclCommFinalize(handles_[place]); });
  for (ncclComm_t handle : std::exchange(handles_, {})) checkNccl(ncclLibrary().ncclCommDestroy(handle), action);
}

// Aborting one communicator may wait for the kernels of another, so they go as a group. The job has failed already, and
// a further error would add nothing.
void NcclCommunicators::abort() noexcept {
  if (handles_.empty()) return;
  ncclLibrary().ncclGroupStart();
  for (ncclComm_t handle : std::exchange(handles_, {})) {
    if (handle != nullptr) ncclLibrary().ncclCommAbort(handle);
  }
  ncclLibrary().ncclGroupEnd();
}

}  // namespace verso::gpu
