#include "tensors/gpu/launch.cuh"
#include "tensors/gpu/sum_ranks.h"

namespace verso::gpu {
namespace {

constexpr int64_t kBlocksPerMultiprocessor = 4;

template <class T>
__global__ void sumRanksKernel(SumRanks task) {
  T* total = task.total.row<T>();
  for (int64_t i = threadInGrid(); i < task.total.cols; i += threadsInGrid()) {
    const auto partOf = [&](int rank) { return rank == task.owner ? total[i] : task.staged.row<T>(rank)[i]; };
    T sum = partOf(0);
    for (int rank = 1; rank < task.staged.rows; ++rank) sum += partOf(rank);
    total[i] = sum;
  }
}

}  // namespace

void run(const Queue& queue, const SumRanks& task) {
  const Grid grid{std::min(divideUp(task.total.cols, kBlockSize), queue.multiprocessors * kBlocksPerMultiprocessor)};
  launch(queue, task.total.type == Type::Float64 ? sumRanksKernel<double> : sumRanksKernel<float>, grid, task);
}

}  // namespace verso::gpu
