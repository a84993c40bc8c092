// Transfers between GPUs, as far as only the stand-in can observe them, and the faults that its NCCL must catch.

#include <gmock/gmock.h>
#include <nccl.h>

#include <array>
#include <thread>

#include "common/error.h"
#include "ops/gpu_ranks.h"
#include "standin/standin.h"
#include "tensors/gpu/device_backend.h"

namespace verso::gpu {
namespace {

using standin::counters;
using standin::settings;
using test::GpuRanks;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Kind = Transfer::Kind;
using Link = GpuRanks::Link;

Buffer filled(Backend& backend, float value, int64_t size = 4) {
  Buffer buffer(backend, Type::Float32, 1, size);
  upload(backend, buffer.tensor(), std::vector<float>(size, value));
  return buffer;
}

class Transfers : public testing::Test {
 protected:
  ~Transfers() override { settings() = settings_; }

 private:
  standin::Settings settings_ = settings();
};

TEST_F(Transfers, NameEachCardByItsUuid) {
  EXPECT_EQ(deviceIdentity(1), "GPU-f1000000-0000-0000-0000-000000000000");
  EXPECT_NE(deviceIdentity(0), deviceIdentity(1));
  EXPECT_THROW(deviceIdentity(2), Error);
}

TEST_F(Transfers, NeitherAllocateNorWaitAndTakeOneCallForEqualSlices) {
  for (const Link link : {Link::Nccl, Link::Copies}) {
    const GpuRanks ranks(link, 2);
    const std::array buffers = {filled(ranks.backend(0), 1), filled(ranks.backend(1), 2)};
    counters() = {};
    ranks.each([&](int rank) {
      const Tensor first = buffers[rank].tensor().columnRange(0, 2), second = buffers[rank].tensor().columnRange(2, 2);
      for (const Kind kind : {Kind::Sum, Kind::Broadcast}) {
        ranks.link(rank).start(std::vector<Transfer>{{kind, first, 0}, {kind, second, 1}});
        ranks.link(rank).finish();
      }
    });
    EXPECT_EQ(counters().allocations, 0);
    EXPECT_EQ(counters().hostWaits, 0);
    EXPECT_EQ(counters().ncclSlicedCalls, link == Link::Nccl ? 4 : 0);
    EXPECT_EQ(counters().ncclOtherCalls, 0);
    EXPECT_THAT(download<float>(ranks.backend(1), buffers[1].tensor()), Each(3));
  }
}

TEST_F(Transfers, DoNotHoldUpTheBackEndUntilFinish) {
  for (const Link link : {Link::Nccl, Link::Copies}) {
    const GpuRanks ranks(link, 2);
    const std::array buffers = {filled(ranks.backend(0), 1), filled(ranks.backend(1), 2)};
    ranks.each([&](int rank) {
      ranks.link(rank).start(std::vector<Transfer>{{Kind::SumToAll, buffers[rank].tensor()}});
    });
    EXPECT_THAT(download<float>(ranks.backend(0), buffers[0].tensor()), Each(1));
    ranks.each([&](int rank) { ranks.link(rank).finish(); });
    EXPECT_THAT(download<float>(ranks.backend(0), buffers[0].tensor()), Each(3));
  }
}

TEST_F(Transfers, OnlyCopiesAllowTwoRanksOnOneCard) {
  settings().devices = 1;
  EXPECT_THAT([] { GpuRanks(Link::Nccl, 2); }, ThrowsMessage<Error>(HasSubstr("pass --no-nccl")));
  const GpuRanks ranks(Link::Copies, 2);
  const std::array buffers = {filled(ranks.backend(0), 1), filled(ranks.backend(1), 2)};
  ranks.each([&](int rank) {
    ranks.link(rank).start(std::vector<Transfer>{{Kind::SumToAll, buffers[rank].tensor()}});
    ranks.link(rank).finish();
    EXPECT_THAT(download<float>(ranks.backend(rank), buffers[rank].tensor()), Each(3));
  });
}

TEST_F(Transfers, CopiesRefuseGroupsThatDoNotMatch) {
  const auto refuses = [](std::array<Kind, 2> kinds, std::array<int64_t, 2> sizes, std::array<int, 2> peers,
                          const char* reason) {
    const GpuRanks ranks(Link::Copies, 2);
    ranks.each([&](int rank) {
      const Buffer buffer = filled(ranks.backend(rank), 1, sizes[rank]);
      const Transfer transfer{kinds[rank], buffer.tensor(), peers[rank]};
      EXPECT_THAT([&] { ranks.link(rank).start({&transfer, 1}); }, ThrowsMessage<Error>(HasSubstr(reason)));
    });
  };
  refuses({Kind::Sum, Kind::Broadcast}, {4, 4}, {0, 0}, "ranks 0 and 1 started different transfers");
  refuses({Kind::Sum, Kind::Sum}, {4, 5}, {0, 0}, "different transfers");
  refuses({Kind::Sum, Kind::Sum}, {4, 4}, {0, 1}, "different transfers");
  refuses({Kind::Send, Kind::Sum}, {4, 4}, {1, 0}, "different transfers");
  refuses({Kind::Sum, Kind::Send}, {4, 4}, {0, 0}, "different transfers");
  refuses({Kind::Send, Kind::Receive}, {4, 5}, {1, 0}, "what rank 0 sends is not what rank 1 receives");
  refuses({Kind::Send, Kind::Send}, {4, 4}, {1, 0}, "is not what");
}

TEST_F(Transfers, ReportAFailedNetworkAndAnAbortEndsTheWaiting) {
  settings().ncclGroupsBeforeFailure = 1;
  const GpuRanks ranks(Link::Nccl, 2);
  const std::array buffers = {filled(ranks.backend(0), 1), filled(ranks.backend(1), 2)};
  const auto sum = [&](int rank) {
    ranks.link(rank).start(std::vector<Transfer>{{Kind::SumToAll, buffers[rank].tensor()}});
  };
  const auto hasFailed = ThrowsMessage<Error>(HasSubstr("on rank 0: the network failed"));
  ranks.each(sum);
  ranks.link(0).checkHealth();
  ranks.each(sum);

  std::future<void> downloading = std::async(std::launch::async, [&] {
    EXPECT_THAT(
        [&] {
          ranks.link(1).finish();
          download<float>(ranks.backend(1), buffers[1].tensor());
          ranks.link(1).checkHealth();
        },
        hasFailed);
  });
  const auto watch = [&] {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) ranks.link(0).checkHealth();
  };
  EXPECT_THAT(watch, hasFailed);
  ranks.link(0).abort();
  downloading.get();
}

/// Calls `work` with the back ends and connections of two processes, which are threads here.
template <class Work>
void inTwoProcesses(const std::array<std::vector<int>, 2>& cards, Work work) {
  const std::string id = newNcclId();
  const auto run = [&](int process) {
    std::vector<std::unique_ptr<Backend>> backends;
    std::vector<Backend*> devices;
    for (const int card : cards[process]) devices.push_back(backends.emplace_back(openDevice(card)).get());
    const int firstRank = process == 0 ? 0 : static_cast<int>(cards[0].size());
    const auto links = connectWithNccl(devices, firstRank, static_cast<int>(cards[0].size() + cards[1].size()), id);
    std::vector<std::future<void>> running;
    running.reserve(links.size());
    for (int i = 0; i < std::ssize(links); ++i) {
      running.push_back(
          std::async(std::launch::async, work, firstRank + i, std::ref(*devices[i]), std::ref(*links[i])));
    }
    for (std::future<void>& done : running) done.get();
  };
  std::future<void> second = std::async(std::launch::async, run, 1);
  run(0);
  second.get();
}

TEST_F(Transfers, SpanProcessesWithSeveralCardsEach) {
  settings().devices = 3;
  inTwoProcesses({{{2}, {0, 1}}}, [](int rank, Backend& backend, Collectives& link) {
    const Buffer buffer = filled(backend, static_cast<float>(rank + 1), 3);
    const auto slice = [&](int index) { return buffer.tensor().columnRange(index, 1); };
    link.start(std::vector<Transfer>{
        {Kind::Broadcast, slice(0), 0}, {Kind::Broadcast, slice(1), 1}, {Kind::Broadcast, slice(2), 2}});
    link.start(std::vector<Transfer>{{Kind::SumToAll, buffer.tensor()}});
    link.finish();
    EXPECT_THAT(download<float>(backend, buffer.tensor()), ElementsAre(3, 6, 9));
  });
}

TEST_F(Transfers, AnAbortEndsALaunchThatWaitsForAnotherProcess) {
  std::promise<Collectives*> waiting;
  std::promise<void> aborted;
  inTwoProcesses({{{0}, {1}}}, [&](int rank, Backend& backend, Collectives& link) {
    if (rank == 1) {
      waiting.get_future().get()->abort();
      link.abort();
      return aborted.set_value();
    }
    const Buffer buffer = filled(backend, 1);
    const Transfer sum{Kind::SumToAll, buffer.tensor()};
    link.start({&sum, 1});
    waiting.set_value(&link);
    EXPECT_THAT([&] { link.start({&sum, 1}); }, ThrowsMessage<Error>(HasSubstr("aborted")));
    aborted.get_future().get();
  });
}

/// Two ranks that call NCCL directly, so that a test can break its rules. Their values start as 1 and 2.
class StandinNccl : public testing::Test {
 protected:
  struct Rank {
    explicit Rank(int card) : backend(openDevice(card)), buffer(filled(*backend, static_cast<float>(card + 1))) {}

    std::unique_ptr<Backend> backend;
    Buffer buffer;
    float* data = buffer.tensor().row<float>();
    Stream stream = makeStream();
    ncclComm_t handle = nullptr;
  };

  ~StandinNccl() override {
    for (const Rank& rank : ranks) ncclCommAbort(rank.handle);
  }

  template <class Calls>
  ncclResult_t inGroup(Calls calls) {
    ncclGroupStart();
    for (int rank = 0; rank < 2; ++rank) calls(rank, ranks[rank]);
    ncclGroupEnd();
    ncclResult_t state = ncclSuccess;
    for (const Rank& rank : ranks) {
      do ncclCommGetAsyncError(rank.handle, &state);
      while (state == ncclInProgress);
    }
    return state;
  }

  ncclResult_t connect(bool onOneCard = false) {
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    return inGroup([&](int index, Rank& rank) {
      cudaSetDevice(onOneCard ? 0 : index);
      ncclConfig_t config{.blocking = 0};
      ncclCommInitRankConfig(&rank.handle, 2, id, index, &config);
    });
  }

  static void order(Rank& rank, bool transferFirst) {
    cudaStream_t compute = dynamic_cast<DeviceBackend&>(*rank.backend).selectStream();
    const Event event = makeEvent();
    cudaEventRecord(event.get(), transferFirst ? rank.stream.get() : compute);
    cudaStreamWaitEvent(transferFirst ? compute : rank.stream.get(), event.get());
  }

  static void sum(Rank& rank, int first, size_t count) {
    ncclAllReduce(rank.data + first, rank.data + first, count, ncclFloat32, ncclSum, rank.handle, rank.stream.get());
  }

  /// Rank 0's values after these calls, with both waits unless told otherwise.
  template <class Calls>
  std::vector<float> after(Calls calls, bool waitsBefore = true, bool waitsAfter = true) {
    for (Rank& rank : ranks) {
      if (waitsBefore) order(rank, false);
    }
    inGroup(calls);
    if (waitsAfter) order(ranks[0], true);
    return download<float>(*ranks[0].backend, ranks[0].buffer.tensor());
  }

  std::array<Rank, 2> ranks = {Rank(0), Rank(1)};
};

TEST_F(StandinNccl, ShowsAMissingWaitBeforeATransfer) {
  connect();
  EXPECT_THAT(after([](int, Rank& rank) { sum(rank, 0, 4); }, false, true), Each(testing::IsNan()));
}

TEST_F(StandinNccl, ShowsAMissingWaitAfterATransfer) {
  connect();
  EXPECT_THAT(after([](int, Rank& rank) { sum(rank, 0, 4); }, true, false), Each(1));
  EXPECT_THAT(after([](int, Rank&) {}), Each(3));
}

TEST_F(StandinNccl, CatchesCallsThatDifferInOrderCountOrType) {
  connect();
  const auto twoSums = [](bool swaps) {
    return [swaps](int index, Rank& rank) {
      if (swaps && index == 1) sum(rank, 1, 3);
      sum(rank, 0, 1);
      if (!swaps || index == 0) sum(rank, 1, 3);
    };
  };
  EXPECT_THAT(after(twoSums(false)), Each(3));
  EXPECT_DEATH(after(twoSums(true)), "rank 0 calls all-reduce of 1 float32 .* rank 1 calls all-reduce of 3");
  const auto twoTypes = [](int index, Rank& rank) {
    ncclBroadcast(rank.data, rank.data, 2, index == 0 ? ncclFloat32 : ncclFloat64, 0, rank.handle, rank.stream.get());
  };
  EXPECT_DEATH(after(twoTypes), "do not match");
}

TEST_F(StandinNccl, CatchesSendsThatWaitForEachOther) {
  connect();
  const auto send = [](int index, Rank& rank) {
    ncclSend(rank.data, 2, ncclFloat32, 1 - index, rank.handle, rank.stream.get());
  };
  const auto receive = [](int index, Rank& rank) {
    ncclRecv(rank.data + 2, 2, ncclFloat32, 1 - index, rank.handle, rank.stream.get());
  };
  const auto both = [&](int index, Rank& rank) {
    send(index, rank);
    receive(index, rank);
  };
  EXPECT_THAT(after(both), ElementsAre(1, 1, 2, 2));
  EXPECT_DEATH((inGroup(send), after(receive)), "deadlock");
}

TEST_F(StandinNccl, EnforcesTheRulesForMemory) {
  connect();
  const auto gatherFrom = [](bool isOwnPlace) {
    return [isOwnPlace](int index, Rank& rank) {
      ncclAllGather(rank.data + (isOwnPlace ? 2 * index : 0), rank.data, 2, ncclFloat32, rank.handle,
                    rank.stream.get());
    };
  };
  EXPECT_THAT(after(gatherFrom(true)), ElementsAre(1, 1, 2, 2));
  EXPECT_DEATH(after(gatherFrom(false)), "not in place");
  EXPECT_DEATH(after([](int, Rank& rank) { sum(rank, 0, 5); }), "out of bounds");
  const auto overlapping = [](int, Rank& rank) {
    sum(rank, 0, 2);
    sum(rank, 1, 2);
  };
  EXPECT_DEATH(after(overlapping), "another of its group");
}

TEST_F(StandinNccl, CatchesACallWhileTheLastIsInProgress) {
  connect();
  EXPECT_DEATH((sum(ranks[0], 0, 1), sum(ranks[0], 1, 1)), "still in progress");
  EXPECT_DEATH(ncclCommDestroy(ranks[0].handle), "not finalized");
}

TEST_F(StandinNccl, RefusesTwoRanksOnOneCard) {
  EXPECT_EQ(connect(true), ncclInvalidUsage);
}

}  // namespace
}  // namespace verso::gpu
