#pragma once

#include <nccl.h>

#include <span>
#include <string>
#include <vector>

// What each of NCCL's transfers means, as plain loops. Every rank writes a letter to each rank that takes part in a
// call, and completes the call from their letters. So a send waits for its receive, as on a GPU.
namespace verso::standin {

struct Call {
  enum class Kind : uint8_t { Reduce, AllReduce, ReduceScatter, Broadcast, AllGather, Send, Receive };

  Kind kind;
  const void* in;
  void* out;
  size_t count;
  ncclDataType_t type;
  int peer;  ///< The root, or the other end. 0 where there is none.
  int rank;
  int ranks;

  bool isCollective() const { return kind != Kind::Send && kind != Kind::Receive; }
  /// In order, and for a collective with this rank among them.
  std::vector<int> partners() const;

  std::string letterTo(int partner) const;
  /// Takes a letter from each partner, and ends the process unless they all made the matching call.
  void complete(const std::vector<std::string>& letters) const;

  /// The memory that this rank reads, and that it writes.
  std::span<const std::byte> input() const;
  std::span<std::byte> output() const;
};

/// Ends the process unless the calls of one rank in one group use its memory as NCCL allows.
void checkMemory(const std::vector<Call>& group, int device);

}  // namespace verso::standin
