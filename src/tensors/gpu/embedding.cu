#include "tensors/gpu/column_sums.cuh"

namespace verso::gpu {
namespace {

__global__ void embedKernel(kernel::Embed task) {
  visitOctets(task.out.rows, task.out.cols, [&](int64_t token, int64_t col) {
    const int32_t id = task.ids.row<int32_t>()[token];
    Octet sum{};
    if (task.positionTable) sum = load<float>(task.positionTable, task.positions.row<int32_t>()[token], col);
    if (id >= 0) addTo(sum, loadAny(task.table, id, col), task.scale);
    storeAny(task.out, token, col, sum);
  });
}

/// A Source of the rows that a list names.
template <class T>
struct ListedRows : RowsOf<T> {
  const int32_t* list;

  __device__ __forceinline__ Packed<T> fetch(int64_t entry, int64_t col) const {
    return RowsOf<T>::fetch(list[entry], col);
  }
};

/// One layer of blocks for each distinct id. Its teams share the occurrences, which run to thousands for some words.
template <class T>
__global__ void embedBackwardKernel(kernel::EmbedBackward task, ColumnTiling tiling) {
  const int32_t* range = task.offsets.row<int32_t>() + tiling.layer();
  const ListedRows<T> occurrences{{task.outGradient}, task.tokens.row<int32_t>()};
  const Octet sums = sumDown(occurrences, range[0] + tiling.team(), range[1], tiling.teams(), tiling.col());
  const int32_t id = task.ids.row<int32_t>()[tiling.layer()];
  sumTeams(sums, tiling.lanes, {task.tableGradient, true}, id, tiling.firstCol(), task.scale);
}

__global__ void mixRowsKernel(kernel::MixRows task) {
  visitOctets(task.out.tensor.rows, task.out.tensor.cols, [&](int64_t row, int64_t col) {
    const int32_t* range = task.offsets.row<int32_t>() + row;
    Octet sums{};
    for (int32_t term = range[0]; term < range[1]; ++term)
      addTo(sums, loadAny(task.in, task.rows.row<int32_t>()[term], col), task.weights.row<float>()[term]);
    storeGradient(task.out, row, col, sums);
  });
}

}  // namespace

void run(const Queue& queue, const kernel::MixRows& task) {
  launch(queue, mixRowsKernel, octetGrid(queue, task.out.tensor.rows, task.out.tensor.cols), task);
}

void run(const Queue& queue, const kernel::Embed& task) {
  launch(queue, embedKernel, octetGrid(queue, task.out.rows, task.out.cols), task);
}

void run(const Queue& queue, const kernel::EmbedBackward& task) {
  const ColumnTiling tiling(task.tableGradient.cols);
  const Grid grid{tiling.tiles * task.ids.size(), kBlockSize, kTeamSumBytes};
  visitFloats(task.outGradient.type, [&]<class T>(T) { launch(queue, embedBackwardKernel<T>, grid, task, tiling); });
}

}  // namespace verso::gpu
