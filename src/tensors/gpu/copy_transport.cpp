// Transfers by device-to-device copies. A rank fetches what it needs, on its own stream. Nothing on a device ever
// waits for work that is not queued yet, so there is nothing to abort there.

#include <algorithm>
#include <map>
#include <utility>

#include "common/error.h"
#include "tensors/gpu/devices.h"
#include "tensors/gpu/sum_ranks.h"
#include "tensors/gpu/transport.h"

namespace verso::gpu {
namespace {

using Kind = Transfer::Kind;

/// For each rank. A sum goes through it in chunks.
constexpr int64_t kStagingBytes = 16 << 20;

/// Without this, copies go through host memory. That is also what is left if the cards have too many peers.
void enableDirectAccess(int card, int peer) {
  int possible = 0;
  if (card != peer) check(cudaDeviceCanAccessPeer(&possible, card, peer), "find its peers");
  if (possible != 0 && cudaDeviceEnablePeerAccess(peer, 0) != cudaSuccess) cudaGetLastError();
}

bool isCollective(const Transfer& transfer) {
  return transfer.kind != Kind::Send && transfer.kind != Kind::Receive;
}

bool haveOneLayout(const Tensor& a, const Tensor& b) {
  return a.type == b.type && a.size() == b.size();
}

/// A transfer in which all ranks take part, with the tensor of each.
struct Collective {
  Kind kind;
  int peer;
  std::vector<Tensor> tensors;
};

struct Message {
  int sender;
  int receiver;
  Tensor source;
  Tensor destination;
};

std::vector<Collective> matchCollectives(const std::vector<Request>& requests) {
  std::vector<Collective> all;
  for (size_t rank = 0; rank < requests.size(); ++rank) {
    size_t next = 0;
    bool agrees = true;
    for (const Transfer& transfer : requests[rank].group) {
      if (!isCollective(transfer)) continue;
      if (rank == 0) all.push_back({transfer.kind, transfer.peer, {}});
      agrees = next < all.size();
      if (!agrees) break;
      Collective& collective = all[next++];
      collective.tensors.push_back(transfer.tensor);
      agrees = transfer.kind == collective.kind && haveOneLayout(transfer.tensor, collective.tensors[0]) &&
               (transfer.kind == Kind::SumToAll || transfer.peer == collective.peer);
      if (!agrees) break;
    }
    require(agrees && next == all.size(), "ranks 0 and {} started different transfers", rank);
  }
  return all;
}

std::vector<Message> matchMessages(const std::vector<Request>& requests) {
  std::map<std::pair<int, int>, std::pair<std::vector<Tensor>, std::vector<Tensor>>> routes;
  for (int rank = 0; rank < std::ssize(requests); ++rank) {
    for (const Transfer& transfer : requests[rank].group) {
      if (transfer.kind == Kind::Send) routes[{rank, transfer.peer}].first.push_back(transfer.tensor);
      if (transfer.kind == Kind::Receive) routes[{transfer.peer, rank}].second.push_back(transfer.tensor);
    }
  }
  std::vector<Message> all;
  for (const auto& [ends, tensors] : routes) {
    const auto& [sent, received] = tensors;
    require(std::equal(sent.begin(), sent.end(), received.begin(), received.end(), haveOneLayout),
            "what rank {} sends is not what rank {} receives", ends.first, ends.second);
    for (size_t i = 0; i < sent.size(); ++i) all.push_back({ends.first, ends.second, sent[i], received[i]});
  }
  return all;
}

Tensor elementsOf(const Tensor& tensor, int64_t first, int64_t count) {
  return tensor.matrixAt(first, 1, std::min(count, tensor.size() - first));
}

class CopyTransport final : public Transport {
 public:
  explicit CopyTransport(const std::vector<int>& cards) {
    for (const int card : cards) {
      check(cudaSetDevice(card), "select the device");
      for (const int peer : cards) enableDirectAccess(card, peer);
      ranks_.push_back({card, {nullptr, propertiesOf(card).multiProcessorCount}});
    }
  }

  ~CopyTransport() override {
    for (const Rank& rank : ranks_) warnOnFailure(cudaEventSynchronize(rank.reached.get()), "finish its transfers");
  }

  void launch(const std::vector<Request>& requests) override {
    const std::vector<Collective> collectives = matchCollectives(requests);
    const std::vector<Message> messages = matchMessages(requests);
    for (int rank = 0; rank < count(); ++rank) ranks_[rank].queue.stream = requests[rank].stream;

    alignStreams();
    for (const Message& message : messages) copy(message.receiver, message.destination, message.sender, message.source);
    bool sharesSums = false;
    for (const auto& [kind, peer, tensors] : collectives) {
      if (kind == Kind::Sum) sum(tensors, peer);
      if (kind == Kind::Broadcast) broadcast(tensors, peer);
      if (kind != Kind::SumToAll) continue;
      for (int owner = 0; owner < count(); ++owner) sum(shareOf(tensors, owner), owner);
      sharesSums = true;
    }
    alignStreams();
    if (!sharesSums) return;
    for (const auto& [kind, peer, tensors] : collectives) {
      if (kind != Kind::SumToAll) continue;
      for (int owner = 0; owner < count(); ++owner) broadcast(shareOf(tensors, owner), owner);
    }
    alignStreams();
  }

 private:
  struct Rank {
    int card;
    Queue queue;
    DeviceMemory staging = allocateOnDevice(kStagingBytes);
    Event reached = makeEvent();
  };

  int count() const { return static_cast<int>(ranks_.size()); }

  const Rank& select(int rank) const {
    check(cudaSetDevice(ranks_[rank].card), "select the device");
    return ranks_[rank];
  }

  /// Makes each stream follow all that is queued on the others, by way of the first.
  void alignStreams() const {
    const auto record = [&](int rank) {
      check(cudaEventRecord(ranks_[rank].reached.get(), select(rank).queue.stream), "record an event");
    };
    const auto follow = [&](int rank, int other) {
      check(cudaStreamWaitEvent(select(rank).queue.stream, ranks_[other].reached.get()), "order a transfer");
    };
    for (int rank = 1; rank < count(); ++rank) record(rank);
    for (int rank = 1; rank < count(); ++rank) follow(0, rank);
    record(0);
    for (int rank = 1; rank < count(); ++rank) follow(rank, 0);
  }

  void copy(int receiver, const Tensor& destination, int sender, const Tensor& source) const {
    const size_t bytes = source.size() * sizeOf(source.type);
    if (bytes == 0) return;
    const Rank& to = select(receiver);
    const int from = ranks_[sender].card;
    check(from == to.card
              ? cudaMemcpyAsync(destination.data, source.data, bytes, cudaMemcpyDeviceToDevice, to.queue.stream)
              : cudaMemcpyPeerAsync(destination.data, to.card, source.data, from, bytes, to.queue.stream),
          "copy between GPUs");
  }

  void broadcast(const std::vector<Tensor>& tensors, int root) const {
    for (int rank = 0; rank < count(); ++rank) {
      if (rank != root) copy(rank, tensors[rank], root, tensors[root]);
    }
  }

  void sum(const std::vector<Tensor>& tensors, int owner) const {
    const Type type = tensors[owner].type;
    const int64_t chunk = kStagingBytes / count() / kAlignment * kAlignment / sizeOf(type);
    for (int64_t first = 0; first < tensors[owner].size(); first += chunk) {
      const Tensor total = elementsOf(tensors[owner], first, chunk);
      const Tensor staged{ranks_[owner].staging.get(), type, count(), total.cols, chunk};
      for (int step = 1; step < count(); ++step) {
        const int rank = (owner + step) % count();  // The owners do not all ask the same rank first.
        copy(owner, staged.rowRange(rank, 1), rank, elementsOf(tensors[rank], first, chunk));
      }
      run(select(owner).queue, SumRanks{total, staged, owner});
    }
  }

  /// The part of each rank's tensor that `owner` sums for all. A short tensor leaves the later ranks nothing.
  std::vector<Tensor> shareOf(std::vector<Tensor> tensors, int owner) const {
    const int64_t share = roundUp(divideUp(tensors[0].size(), count()), kAlignment);
    for (Tensor& tensor : tensors) tensor = elementsOf(tensor, std::min(owner * share, tensor.size()), share);
    return tensors;
  }

  std::vector<Rank> ranks_;
};

}  // namespace

std::vector<std::unique_ptr<Collectives>> connectWithCopies(std::span<Backend* const> devices) {
  return connectThrough(std::make_unique<CopyTransport>(cardsOf(devices)), devices);
}

}  // namespace verso::gpu
