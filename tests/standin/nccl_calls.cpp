#include "standin/nccl_calls.h"

#include <fmt/core.h>

#include <cstring>
#include <numeric>
#include <string_view>

#include "standin/memory.h"
#include "standin/standin.h"

namespace verso::standin {
namespace {

using Kind = Call::Kind;

size_t blockBytes(const Call& call) {
  return call.count * (call.type == ncclUint8 ? 1 : call.type == ncclFloat32 ? 4 : 8);
}

/// What all partners must agree on. It is the first line of a letter.
std::string headingOf(const Call& call) {
  constexpr const char* kKinds[] = {"reduce", "all-reduce", "reduce-scatter", "broadcast", "all-gather",
                                    "send",   "send"};
  constexpr const char* kTypes[] = {"bytes", "float32", "float64"};
  return fmt::format("{} of {} {} for rank {}", kKinds[static_cast<int>(call.kind)], call.count, kTypes[call.type],
                     call.kind == Kind::Receive ? call.rank : call.peer);
}

/// NCCL promises no order of the ranks, so this one is not the obvious one.
template <class T>
void sum(std::span<std::byte> out, const std::vector<std::string_view>& parts) {
  for (size_t offset = 0; offset < out.size(); offset += sizeof(T)) {
    T total = 0;
    for (size_t part = parts.size(); part-- > 0;) {
      T value;
      std::memcpy(&value, parts[part].data() + offset, sizeof(T));
      total += value;
    }
    std::memcpy(&out[offset], &total, sizeof(T));
  }
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  return !a.empty() && !b.empty() && a.data() < b.data() + b.size() && b.data() < a.data() + a.size();
}

bool isInPlace(const Call& call) {
  const size_t own = call.rank * blockBytes(call);
  return call.input().data() + (call.kind == Kind::ReduceScatter ? own : 0) ==
         call.output().data() + (call.kind == Kind::AllGather ? own : 0);
}

}  // namespace

std::vector<int> Call::partners() const {
  std::vector<int> all(isCollective() ? ranks : 1);
  std::iota(all.begin(), all.end(), isCollective() ? 0 : peer);
  return all;
}

std::span<const std::byte> Call::input() const {
  if (kind == Kind::Receive || (kind == Kind::Broadcast && rank != peer)) return {};
  return {static_cast<const std::byte*>(in), blockBytes(*this) * (kind == Kind::ReduceScatter ? ranks : 1)};
}

std::span<std::byte> Call::output() const {
  if (kind == Kind::Send || (kind == Kind::Reduce && rank != peer)) return {};
  return {static_cast<std::byte*>(out), blockBytes(*this) * (kind == Kind::AllGather ? ranks : 1)};
}

std::string Call::letterTo(int partner) const {
  std::span<const std::byte> data = input();
  if (kind == Kind::ReduceScatter) data = data.subspan(partner * blockBytes(*this), blockBytes(*this));
  if (kind == Kind::Reduce && partner != peer) data = {};
  return headingOf(*this) + '\n' +
         std::string(std::string_view(reinterpret_cast<const char*>(data.data()), data.size()));
}

void Call::complete(const std::vector<std::string>& letters) const {
  std::vector<std::string_view> parts;
  for (const std::string_view letter : letters) {
    const std::string_view heading = letter.substr(0, letter.find('\n'));
    if (heading != headingOf(*this)) {
      fail(fmt::format("NCCL calls do not match: rank {} calls {} where rank {} calls {}", rank, headingOf(*this),
                       partners()[parts.size()], heading));
    }
    parts.push_back(letter.substr(heading.size() + 1));
  }
  if (kind == Kind::Reduce || kind == Kind::AllReduce || kind == Kind::ReduceScatter) {
    if (type == ncclUint8) fail("NCCL was asked for a sum of bytes");
    type == ncclFloat32 ? sum<float>(output(), parts) : sum<double>(output(), parts);
    return;
  }
  auto* next = reinterpret_cast<char*>(output().data());
  for (const std::string_view part : parts) next = std::copy(part.begin(), part.end(), next);
}

void checkMemory(const std::vector<Call>& group, int device) {
  for (const Call& call : group) {
    for (const std::span<const std::byte> used : {call.input(), std::span<const std::byte>(call.output())}) {
      if (!used.empty() && !isDeviceMemory(device, used.data(), used.size())) {
        fail("a buffer for NCCL is out of bounds, or not on the communicator's device");
      }
    }
    if (overlap(call.input(), call.output()) && !isInPlace(call))
      fail("buffers for NCCL overlap, but are not in place");
    for (const Call& other : group) {
      if (&other != &call && (overlap(call.output(), other.input()) || overlap(call.output(), other.output()))) {
        fail("an NCCL call writes memory that another of its group uses, and they run in no order");
      }
    }
  }
}

}  // namespace verso::standin
