// A block takes a row of logits. Up to 32,768 16-bit logits stay in its registers, and so are read and written once.

#include "tensors/functional/losses.h"
#include "tensors/gpu/held_row.cuh"
#include "tensors/gpu/reductions.cuh"
#include "tensors/gpu/softmax.cuh"

namespace verso::gpu {
namespace {

constexpr int kMaxThreads = 512;
template <class T>
constexpr int kHeld = sizeof(T) == 2 ? 8 : 3;

struct RowSums {
  SoftmaxSum softmax;
  float logits = 0;

  __device__ __forceinline__ static RowSums combine(const RowSums& a, const RowSums& b) {
    return {SoftmaxSum::combine(a.softmax, b.softmax), a.logits + b.logits};
  }
};

// Two blocks share a multiprocessor, so that one can load while the other computes.
template <class T>
__global__ void __launch_bounds__(kMaxThreads, 2) crossEntropyKernel(CrossEntropy task) {
  T* logits = task.logits.row<T>(blockIdx.x);
  const int vocabulary = task.logits.cols;
  const int label = task.labels.row<int32_t>()[blockIdx.x];
  const auto row = holdRow<kHeld<T>>(threadIdx.x * kOctet, blockDim.x * kOctet, vocabulary,
                                     [&](int col) { return fetchAligned<T>(logits + col); });
  RowSums sums;
  row.visit([&](const Packed<T>& fetched, int col) {
    const Octet octet = widen(fetched);
    sums.logits += sumOf(padded(octet, vocabulary - col, 0));
    sums.softmax.add(octet, vocabulary - col);
  });
  const auto ofLabel = static_cast<float>(logits[label]);  // Before the barrier, after which it is overwritten.
  sums = reduceBlock<RowSums>(sums);

  const TokenWeight weight = task.tokenWeights ? task.tokenWeights.row<TokenWeight>()[blockIdx.x] : TokenWeight{};
  const float labelProbability = exponential(ofLabel - sums.softmax.largest) / sums.softmax.relativeSum;
  if (threadIdx.x == 0) {
    const float expected = (1.0F - task.smoothing) * ofLabel + task.smoothing * (sums.logits / vocabulary);
    task.losses.row<float>()[blockIdx.x] = weight.loss(-sums.softmax.logProbability(expected), labelProbability);
  }
  if (!task.wantsGradient) return;

  const float scale = task.gradientScale ? static_cast<float>(*task.gradientScale.row<double>()) : 1.0F;
  const float slope = scale * weight.slope(labelProbability);
  const float smoothing = scale * weight.likelihood * task.smoothing;
  const float probabilityScale = slope / sums.softmax.relativeSum;
  const float otherTarget = smoothing / vocabulary;
  const float labelTarget = otherTarget + (slope - smoothing);
  row.visit([&](const Packed<T>& fetched, int col) {
    Octet octet = widen(fetched);
#pragma unroll
    for (int i = 0; i < kOctet; ++i) {
      const float target = label - col == i ? labelTarget : otherTarget;
      octet[i] = exponential(octet[i] - sums.softmax.largest) * probabilityScale - target;
    }
    putAligned(logits + col, narrow<T>(octet));
  });
}

}  // namespace

void run(const Queue& queue, const CrossEntropy& task) {
  visitFloats(task.logits.type, [&]<class T>(T) {
    const int threads = powerOfTwo(divideUp(task.logits.cols, kHeld<T> * kOctet), kWarpSize, kMaxThreads);
    launch(queue, crossEntropyKernel<T>, {task.logits.rows, threads, kBlockReductionBytes<RowSums>}, task);
  });
}

}  // namespace verso::gpu
