// Attention without tensor cores: for float32, for decoding through keyRows, and for very wide heads.
// A team of lanes owns one head of one row, an octet to a lane, and walks over the other side of its group.

#include "tensors/gpu/attention.cuh"
#include "tensors/gpu/reductions.cuh"

namespace verso::gpu {
namespace {

constexpr int kThreads = 128;
constexpr int kKeysInFlight = 4;

/// A head wider than a warp's 256 columns is cut into slabs, each with a team of its own.
struct TeamLayout : AttentionShape {
  int lanes;
  int slabs;
  int64_t warpsPerGroup;

  TeamLayout(const kernel::Attention& task, int maxRows)
      : AttentionShape(task),
        lanes(powerOfTwo(divideUp(headWidth, kOctet), 1, kWarpSize)),
        slabs(static_cast<int>(divideUp(headWidth, lanes * kOctet))),
        warpsPerGroup(divideUp(int64_t{maxRows} * task.heads * slabs * lanes, kWarpSize)) {}

  Grid grid() const { return {divideUp(groups * warpsPerGroup * kWarpSize, kThreads), kThreads}; }
  __device__ int64_t group() const { return threadInGrid() / kWarpSize / warpsPerGroup; }
};

/// The calling thread's place among the `rows` rows of its group. A warp stays within one group, so that its teams loop
/// together. Teams beyond the last row repeat it and write nothing.
struct Team {
  int lanes;
  int head;
  int col;  ///< Within the head.
  int position;
  bool writes;
  int firstPositionInWarp;
  int lastPositionInWarp;

  __device__ __forceinline__ Team(const TeamLayout& layout, int heads, int rows) : lanes(layout.lanes) {
    const int teamsPerWarp = kWarpSize / lanes;
    const int firstTeam = threadInGrid() / kWarpSize % layout.warpsPerGroup * teamsPerWarp;
    const int team = firstTeam + threadIdx.x % kWarpSize / lanes;
    const int teamsPerRow = heads * layout.slabs;
    head = team / layout.slabs % heads;
    col = (team % layout.slabs * lanes + threadIdx.x % lanes) * kOctet;
    writes = team / teamsPerRow < rows;
    position = writes ? team / teamsPerRow : rows - 1;
    firstPositionInWarp = firstTeam / teamsPerRow;
    lastPositionInWarp = (firstTeam + teamsPerWarp - 1) / teamsPerRow;
  }

  /// The dot products of one row of `a` with some rows of `b`.
  template <class T, int kCount>
  __device__ __forceinline__ void dots(float (&sums)[kCount], const Tensor& a, int aRow, const Tensor& b,
                                       const int (&bRows)[kCount]) const {
    for (int at = threadIdx.x % lanes * kOctet; at < a.cols; at += lanes * kOctet) {
      const Packed<T> left = fetch<T>(a, aRow, at);
      Packed<T> right[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i) right[i] = fetch<T>(b, bRows[i], at);
#pragma unroll
      for (int i = 0; i < kCount; ++i) sums[i] += sumOf(widen(left) * widen(right[i]));
    }
#pragma unroll
    for (float& sum : sums) sum = reduceTeam<rules::Sum>(sum, lanes);
  }

  template <class T>
  __device__ __forceinline__ float dot(const Tensor& a, int aRow, const Tensor& b, int bRow) const {
    float sum[] = {0};
    dots<T>(sum, a, aRow, b, {bRow});
    return sum[0];
  }

  __device__ __forceinline__ int keysSeenByWarp(const kernel::Attention& task, const Group& group) const {
    return task.causal ? std::min(group.keys, lastPositionInWarp + 1) : group.keys;
  }
};

template <class T>
__global__ void __launch_bounds__(kThreads) attendByRowsKernel(kernel::Attention task, TeamLayout layout) {
  if (layout.group() >= layout.groups) return;
  const Group group(task, layout.group());
  const Team team(layout, task.heads, group.queries);
  if (team.firstPositionInWarp >= group.queries) return;

  const int row = group.firstQuery + team.position;
  const random::DropoutMask mask = maskOf(task.dropout, row);
  float largest = -FLT_MAX;
  float denominator = 0;
  Octet out{};
  for (int first = 0; first < team.keysSeenByWarp(task, group); first += kKeysInFlight) {
    int keyRows[kKeysInFlight];
    Packed<T> values[kKeysInFlight];
#pragma unroll
    for (int i = 0; i < kKeysInFlight; ++i) {
      const int entry = group.firstKey + std::min(first + i, group.keys - 1);
      keyRows[i] = task.keyRows ? task.keyRows.row<int32_t>()[entry] : entry;
    }
#pragma unroll
    for (int i = 0; i < kKeysInFlight; ++i) {
      values[i] = fetch<T>(layout.columnsOf(task.value, team.head), keyRows[i], team.col);
    }
    float dots[kKeysInFlight] = {};
    team.dots<T>(dots, layout.columnsOf(task.query, team.head), row, layout.columnsOf(task.key, team.head), keyRows);
#pragma unroll
    for (int i = 0; i < kKeysInFlight; ++i) {
      if (!isVisible(task, group, team.position, first + i)) continue;
      const float score = dots[i] * (layout.scale * kLog2E);
      const float before = largest;
      largest = fmaxf(largest, score);
      const float shrink = ptx::exp2(before - largest);
      const float weight = ptx::exp2(score - largest);
      denominator = denominator * shrink + weight;
      out = out * shrink;
      addTo(out, widen(values[i]), weight * dropoutFactor(task, mask, team.head, first + i));
    }
  }

  if (!team.writes) return;
  store<T>(layout.columnsOf(task.out, team.head), row, team.col, out * (1.0F / denominator));
  if (task.statistics && team.col == 0) task.statistics.row<float>(row)[team.head] = largest + log2f(denominator);
}

template <class T>
__device__ __forceinline__ PairGradient pairGradient(const kernel::AttentionBackward& task, const TeamLayout& layout,
                                                     const Group& group, const Team& team, const QueryFacts& facts,
                                                     int query, int key) {
  const kernel::Attention& forward = task.forward;
  const auto dot = [&](const Tensor& ofQueries, const Tensor& ofKeys) {
    return team.dot<T>(layout.columnsOf(ofQueries, team.head), group.firstQuery + query,
                       layout.columnsOf(ofKeys, team.head), group.firstKey + key);
  };
  const float queryKey = dot(forward.query, forward.key);
  const float gradientValue = dot(task.outGradient, forward.value);
  return {facts,
          dropoutFactor(forward, facts.mask, team.head, key),
          isVisible(forward, group, query, key),
          layout.scale,
          queryKey,
          gradientValue};
}

/// Also leaves each query's outProjection in the statistics, for the kernel below.
template <class T>
__global__ void __launch_bounds__(kThreads) queryGradientKernel(kernel::AttentionBackward task, TeamLayout layout) {
  const kernel::Attention& forward = task.forward;
  if (layout.group() >= layout.groups) return;
  const Group group(forward, layout.group());
  const Team team(layout, forward.heads, group.queries);
  if (team.firstPositionInWarp >= group.queries) return;

  const int row = group.firstQuery + team.position;
  float* statistics = forward.statistics.row<float>(row) + team.head;
  const float outProjection =
      team.dot<T>(layout.columnsOf(task.outGradient, team.head), row, layout.columnsOf(forward.out, team.head), row);
  const QueryFacts facts{statistics[0], outProjection, maskOf(forward.dropout, row)};
  Octet sum{};
  for (int key = 0; key < team.keysSeenByWarp(forward, group); ++key) {
    const PairGradient pair = pairGradient<T>(task, layout, group, team, facts, team.position, key);
    addTo(sum, load<T>(layout.columnsOf(forward.key, team.head), group.firstKey + key, team.col), pair.dot);
  }

  if (!team.writes) return;
  store<T>(layout.columnsOf(task.queryGradient, team.head), row, team.col, sum);
  if (team.col == 0) statistics[forward.heads] = outProjection;
}

template <class T>
__global__ void __launch_bounds__(kThreads, 1) keyGradientKernel(kernel::AttentionBackward task, TeamLayout layout) {
  const kernel::Attention& forward = task.forward;
  if (layout.group() >= layout.groups) return;
  const Group group(forward, layout.group());
  const Team team(layout, forward.heads, group.keys);
  if (team.firstPositionInWarp >= group.keys) return;

  Octet keySum{};
  Octet valueSum{};
  for (int query = forward.causal ? team.firstPositionInWarp : 0; query < group.queries; ++query) {
    const int row = group.firstQuery + query;
    const float* statistics = forward.statistics.row<float>(row) + team.head;
    const QueryFacts facts{statistics[0], statistics[forward.heads], maskOf(forward.dropout, row)};
    const PairGradient pair = pairGradient<T>(task, layout, group, team, facts, query, team.position);
    addTo(keySum, load<T>(layout.columnsOf(forward.query, team.head), row, team.col), pair.dot);
    addTo(valueSum, load<T>(layout.columnsOf(task.outGradient, team.head), row, team.col), pair.weight);
  }

  if (!team.writes) return;
  store<T>(layout.columnsOf(task.keyGradient, team.head), group.firstKey + team.position, team.col, keySum);
  store<T>(layout.columnsOf(task.valueGradient, team.head), group.firstKey + team.position, team.col, valueSum);
}

}  // namespace

void runByRows(const Queue& queue, const kernel::Attention& task) {
  const TeamLayout layout(task, task.maxQueries);
  visitFloats(task.query.type, [&]<class T>(T) { launch(queue, attendByRowsKernel<T>, layout.grid(), task, layout); });
}

void runByRows(const Queue& queue, const kernel::AttentionBackward& task) {
  const TeamLayout overQueries(task.forward, task.forward.maxQueries);
  const TeamLayout overKeys(task.forward, task.forward.maxKeys);
  visitFloats(task.forward.query.type, [&]<class T>(T) {
    launch(queue, queryGradientKernel<T>, overQueries.grid(), task, overQueries);
    launch(queue, keyGradientKernel<T>, overKeys.grid(), task, overKeys);
  });
}

}  // namespace verso::gpu
