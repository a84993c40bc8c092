// The contract of Collectives on GPUs, through NCCL and through copies, with as many ranks as the machine allows.

#include <gmock/gmock.h>

#include <set>

#include "common/error.h"
#include "ops/gpu_ranks.h"
#include "tensors/functional/random.h"

namespace verso::test {
namespace {

using Kind = Transfer::Kind;
using Link = GpuRanks::Link;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Job {
  Link link;
  int ranks;
};

class GpuTransfers : public testing::TestWithParam<Job> {
 protected:
  void SetUp() override {
    const auto [link, count] = GetParam();
    if (gpu::deviceCount() < (link == Link::Nccl ? count : 1)) GTEST_SKIP() << "too few GPUs";
    ranks = std::make_unique<GpuRanks>(link, count);
  }

  static int count() { return GetParam().ranks; }

  /// A tensor on each rank, whose values an upload that has not run yet will give.
  template <class T, class Value>
  std::vector<Tensor> make(Type type, int64_t size, Value value) {
    std::vector<Tensor> tensors;
    for (int rank = 0; rank < count(); ++rank) {
      const int64_t elements = size * static_cast<int64_t>(sizeof(T)) / sizeOf(type);
      tensors.push_back(buffers_.emplace_back(ranks->backend(rank), type, 1, elements).tensor());
      upload(ranks->backend(rank), tensors.back(), listOf<T>(size, [&](int64_t i) { return value(rank, i); }));
    }
    return tensors;
  }

  /// Whole numbers, whose sums are exact in any order.
  std::vector<Tensor> makeFloats(int64_t size) { return make<float>(Type::Float32, size, valueOf); }
  static int64_t valueOf(int rank, int64_t i) { return (rank + 1) * (i % 1009 + 1); }
  static int64_t sumOf(int64_t i) { return count() * (count() + 1) / 2 * (i % 1009 + 1); }

  template <class T, class Value>
  static std::vector<T> listOf(int64_t size, Value value) {
    std::vector<T> values(size);
    for (int64_t i = 0; i < size; ++i) values[i] = static_cast<T>(value(i));
    return values;
  }

  template <class T = float, class Value>
  testing::AssertionResult holds(int rank, const Tensor& tensor, Value expected) const {
    const std::vector<T> values = download<T>(ranks->backend(rank), tensor);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (values[i] == static_cast<T>(expected(i))) continue;
      return testing::AssertionFailure() << "rank " << rank << " has " << values[i] << " at " << i << ", not "
                                         << expected(i);
    }
    return testing::AssertionSuccess();
  }

  /// Runs one group, which `groupOf` gives for each rank.
  template <class GroupOf>
  void exchange(GroupOf groupOf) const {
    ranks->each([&](int rank) {
      ranks->link(rank).start(std::vector<Transfer>(groupOf(rank)));
      ranks->link(rank).finish();
    });
  }

  /// One transfer for each rank in turn, of the next slice of a tensor.
  static std::vector<Transfer> slices(Kind kind, const Tensor& tensor) {
    const int64_t size = tensor.size() / count();
    std::vector<Transfer> group;
    group.reserve(count());
    for (int peer = 0; peer < count(); ++peer) group.push_back({kind, tensor.matrixAt(peer * size, 1, size), peer});
    return group;
  }

  std::unique_ptr<GpuRanks> ranks;

 private:
  std::vector<Buffer> buffers_;
};

INSTANTIATE_TEST_SUITE_P(, GpuTransfers,
                         testing::Values(Job{Link::Nccl, 1}, Job{Link::Nccl, 2}, Job{Link::Nccl, 3}, Job{Link::Nccl, 4},
                                         Job{Link::Copies, 1}, Job{Link::Copies, 2}, Job{Link::Copies, 3},
                                         Job{Link::Copies, 4}),
                         [](const auto& job) {
                           return (job.param.link == Link::Nccl ? "nccl" : "copies") + std::to_string(job.param.ranks);
                         });

// The largest size is just over the chunk in which copies are summed.
TEST_P(GpuTransfers, SumsToOneRankAndToAll) {
  for (const int64_t size : {1, 255, 257, 1025, (4 << 20) / count() + 1}) {
    const std::vector<Tensor> toOne = makeFloats(size), toAll = makeFloats(size);
    const int owner = static_cast<int>(size % count());
    exchange([&](int rank) {
      return std::vector<Transfer>{{Kind::Sum, toOne[rank], owner}, {Kind::SumToAll, toAll[rank]}};
    });
    EXPECT_TRUE(holds(owner, toOne[owner], sumOf));
    for (int rank = 0; rank < count(); ++rank) EXPECT_TRUE(holds(rank, toAll[rank], sumOf));
  }
}

TEST_P(GpuTransfers, SumsInDoublePrecision) {
  constexpr int64_t kLarge = int64_t{1} << 40;
  const auto value = [](int rank, int64_t i) { return kLarge + valueOf(rank, i); };
  const auto total = [](int64_t i) { return count() * kLarge + sumOf(i); };
  const auto toOne = make<double>(Type::Float64, 3, value), toAll = make<double>(Type::Float64, 600, value);
  exchange([&](int rank) { return std::vector<Transfer>{{Kind::SumToAll, toAll[rank]}, {Kind::Sum, toOne[rank], 0}}; });
  EXPECT_TRUE(holds<double>(0, toOne[0], total));
  for (int rank = 0; rank < count(); ++rank) EXPECT_TRUE(holds<double>(rank, toAll[rank], total));
}

TEST_P(GpuTransfers, GivesAllRanksTheSameBitsEveryTime) {
  constexpr int64_t kSize = 3001;
  const auto value = [](int rank, int64_t i) { return random::uniform(random::key(rank, i)) / 3; };
  std::set<std::vector<float>> results;
  for (int round = 0; round < 2; ++round) {
    const std::vector<Tensor> tensors = make<float>(Type::Float32, kSize, value);
    exchange([&](int rank) { return std::vector<Transfer>{{Kind::SumToAll, tensors[rank]}}; });
    for (int rank = 0; rank < count(); ++rank) results.insert(download<float>(ranks->backend(rank), tensors[rank]));
  }
  ASSERT_EQ(results.size(), 1);
  const std::vector<float> inRankOrder = listOf<float>(kSize, [&](int64_t i) {
    float total = 0;
    for (int rank = 0; rank < count(); ++rank) total += value(rank, i);
    return total;
  });
  const float tolerance = GetParam().link == Link::Copies ? 0 : 1e-6F;
  EXPECT_THAT(*results.begin(), testing::Pointwise(testing::FloatNear(tolerance), inRankOrder));
}

TEST_P(GpuTransfers, ScattersSumsAndGathersSlicesAmongOtherTransfers) {
  constexpr int64_t kSlice = 77;
  const std::vector<Tensor> gradients = makeFloats(kSlice * count()), norms = makeFloats(1);
  const std::vector<Tensor> weights = make<uint16_t>(Type::Bfloat16, kSlice * count(), valueOf);
  exchange([&](int rank) {
    std::vector<Transfer> group = slices(Kind::Sum, gradients[rank]);
    group.push_back({Kind::SumToAll, norms[rank]});
    for (const Transfer& slice : slices(Kind::Broadcast, weights[rank])) group.push_back(slice);
    return group;
  });
  for (int rank = 0; rank < count(); ++rank) {
    const Tensor own = gradients[rank].matrixAt(rank * kSlice, 1, kSlice);
    EXPECT_TRUE(holds(rank, own, [&](int64_t i) { return sumOf(rank * kSlice + i); }));
    EXPECT_TRUE(holds(rank, norms[rank], sumOf));
    EXPECT_TRUE(holds<uint16_t>(rank, weights[rank], [](int64_t i) { return valueOf(i / kSlice, i); }));
  }
}

// Each of these differs in one way from what an all-gather does.
TEST_P(GpuTransfers, BroadcastsSlicesThatAreUnequalReversedOrApart) {
  constexpr int64_t kSlice = 10;
  for (const std::string_view flaw : {"unequal", "reversed", "apart"}) {
    const std::vector<Tensor> tensors = makeFloats(2 * kSlice * count());
    std::vector<int> rootOf(2 * kSlice * count(), -1);
    const auto groupOf = [&](int rank) {
      std::vector<Transfer> group;
      for (int i = 0; i < count(); ++i) {
        const int64_t first = i * kSlice * (flaw == "apart" ? 2 : 1);
        const int64_t size = kSlice + (flaw == "unequal" && i == count() - 1 ? 1 : 0);
        const int root = flaw == "reversed" ? count() - 1 - i : i;
        group.push_back({Kind::Broadcast, tensors[rank].matrixAt(first, 1, size), root});
        if (rank == 0) std::fill_n(rootOf.begin() + first, size, root);
      }
      return group;
    };
    exchange(groupOf);
    for (int rank = 0; rank < count(); ++rank) {
      EXPECT_TRUE(holds(rank, tensors[rank], [&](int64_t i) { return valueOf(rootOf[i] < 0 ? rank : rootOf[i], i); }))
          << flaw;
    }
  }
}

TEST_P(GpuTransfers, MatchesSendsAndReceivesInOrder) {
  const auto sizeFrom = [](int sender) { return 5 + sender; };
  const std::vector<Tensor> ids = make<int32_t>(Type::Int32, 16, valueOf), rows = makeFloats(16);
  const std::vector<Tensor> gotIds = make<int32_t>(Type::Int32, 64, valueOf), gotRows = makeFloats(64);
  const auto placeFor = [&](const Tensor& all, int sender) { return all.matrixAt(16 * sender, 1, sizeFrom(sender)); };
  exchange([&](int rank) {
    std::vector<Transfer> group;
    for (int peer = 0; peer < count(); ++peer) {
      if (peer == rank) continue;
      group.push_back({Kind::Receive, placeFor(gotIds[rank], peer), peer});
      group.push_back({Kind::Receive, placeFor(gotRows[rank], peer), peer});
      group.push_back({Kind::Send, ids[rank].matrixAt(0, 1, sizeFrom(rank)), peer});
      group.push_back({Kind::Send, rows[rank].matrixAt(0, 1, sizeFrom(rank)), peer});
    }
    return group;
  });
  for (int rank = 0; rank < count(); ++rank) {
    for (int peer = 0; peer < count(); ++peer) {
      if (peer == rank) continue;
      const auto sent = [&](int64_t i) { return valueOf(peer, i); };
      EXPECT_TRUE(holds<int32_t>(rank, placeFor(gotIds[rank], peer), sent));
      EXPECT_TRUE(holds(rank, placeFor(gotRows[rank], peer), sent));
    }
  }
}

TEST_P(GpuTransfers, LetsRanksSitAGroupOut) {
  const std::vector<Tensor> tensors = makeFloats(9);
  const int last = count() - 1;
  exchange([](int) { return std::vector<Transfer>{}; });
  exchange([&](int rank) {
    std::vector<Transfer> group;
    if (last > 0 && rank == last) group.push_back({Kind::Send, tensors[rank], 0});
    if (last > 0 && rank == 0) group.push_back({Kind::Receive, tensors[rank], last});
    return group;
  });
  EXPECT_TRUE(holds(0, tensors[0], [&](int64_t i) { return valueOf(last, i); }));
}

TEST_P(GpuTransfers, LetsARankOverwriteWhatItGaveOnceItHasFinished) {
  for (int root = 0; root < count(); ++root) {
    for (const Kind kind : {Kind::Broadcast, Kind::SumToAll}) {
      const std::vector<Tensor> tensors = makeFloats(1100);
      exchange([&](int rank) { return std::vector<Transfer>{{kind, tensors[rank], root}}; });
      ranks->backend(root).run(kernel::Zero{tensors[root]});
      EXPECT_TRUE(holds(root, tensors[root], [](int64_t) { return 0; }));
      const auto expected = [&](int64_t i) { return kind == Kind::Broadcast ? valueOf(root, i) : sumOf(i); };
      for (int rank = 0; rank < count(); ++rank) EXPECT_TRUE(rank == root || holds(rank, tensors[rank], expected));
    }
  }
}

// As in training: passes alternate with buckets, threads allocate and free meanwhile, and nothing waits between steps.
TEST_P(GpuTransfers, OverlapsPassesOverManySteps) {
  constexpr int64_t kSlice = 64, kBuckets = 3, kSteps = 20;
  const int64_t bucketSize = kSlice * count();
  const std::vector<Tensor> inputs = makeFloats(kBuckets * bucketSize), gradients = makeFloats(kBuckets * bucketSize);
  const std::vector<Tensor> weights = make<float>(Type::Float32, kBuckets * bucketSize, [](int, int64_t) { return 0; });
  ranks->each([&](int rank) {
    Backend& backend = ranks->backend(rank);
    Collectives& link = ranks->link(rank);
    const auto part = [&](const std::vector<Tensor>& all, int64_t bucket) {
      return all[rank].matrixAt(bucket * bucketSize, 1, bucketSize);
    };
    for (int step = 0; step < kSteps; ++step) {
      for (int64_t bucket = 0; bucket < kBuckets; ++bucket) {
        if (step % 7 == rank) Buffer::zeros(backend, Type::Float32, 1, 1000);
        backend.beginPass();
        copy(backend, part(gradients, bucket), part(inputs, bucket));
        backend.endPass();
        link.start(slices(Kind::Sum, part(gradients, bucket)));
      }
      link.finish();
      for (int64_t bucket = 0; bucket < kBuckets; ++bucket) {
        const auto own = [&](const auto& all) { return part(all, bucket).matrixAt(rank * kSlice, 1, kSlice); };
        backend.run(kernel::Elementwise{.out = own(weights), .in = {own(gradients)}, .accumulate = true});
        link.start(slices(Kind::Broadcast, part(weights, bucket)));
      }
      link.finish();
    }
  });
  for (int rank = 0; rank < count(); ++rank) {
    EXPECT_TRUE(holds(rank, weights[rank], [](int64_t i) { return kSteps * sumOf(i); }));
  }
}

TEST_P(GpuTransfers, AnAbortFreesRanksThatWaitAndFailsLaterCalls) {
  const std::vector<Tensor> tensors = makeFloats(8);
  const auto sum = [&](int rank) { ranks->link(rank).start(std::vector<Transfer>{{Kind::SumToAll, tensors[rank]}}); };
  const auto isAborted = ThrowsMessage<Error>(HasSubstr("aborted"));
  ranks->each([&](int rank) {
    if (rank == 0) ranks->link(rank).abort();
    EXPECT_THAT([&] { sum(rank); }, isAborted);
    EXPECT_THAT([&] { ranks->link(rank).finish(); }, isAborted);
    EXPECT_THAT([&] { ranks->link(rank).checkHealth(); }, isAborted);
  });
}

TEST_P(GpuTransfers, RanksDoNotWaitForOneThatHasLeft) {
  ranks->each([&](int rank) {
    if (rank == 0) return ranks->disconnect(rank);
    EXPECT_THAT([&] { ranks->link(rank).start({}); }, ThrowsMessage<Error>(HasSubstr("has left the job")));
  });
}

}  // namespace
}  // namespace verso::test
