// The first head's attention weights, their loss and their gradient.

#include "tensors/functional/losses.h"
#include "tensors/gpu/attention.cuh"
#include "tensors/gpu/reductions.cuh"

namespace verso::gpu {
namespace {

/// A warp takes a query, and its lanes share the keys.
__global__ void alignmentKernel(kernel::Alignment task, AttentionShape shape) {
  const kernel::Attention& attention = task.attention;
  const int64_t warp = threadInGrid() / kWarpSize;
  if (warp >= shape.groups * attention.maxQueries) return;
  const Group group(attention, warp / attention.maxQueries);
  const int query = warp % attention.maxQueries;
  if (query >= group.queries) return;

  const int row = group.firstQuery + query;
  float* weights = task.weights.row<float>(row);
  SoftmaxSum softmax;
  for (int key = threadIdx.x % kWarpSize; key < group.keys; key += kWarpSize) {
    float dot = 0;
    for (int col = 0; col < shape.headWidth; col += kOctet) {
      dot += sumOf(loadAny(shape.columnsOf(attention.query, 0), row, col) *
                   loadAny(shape.columnsOf(attention.key, 0), group.firstKey + key, col));
    }
    weights[key] = dot * shape.scale;
    softmax = SoftmaxSum::combine(softmax, {weights[key], 1});
  }
  softmax = reduceTeam<SoftmaxSum>(softmax, kWarpSize);
  for (int key = threadIdx.x % kWarpSize; key < task.weights.cols; key += kWarpSize) {
    weights[key] = key < group.keys ? exponential(softmax.logProbability(weights[key])) : 0.0F;
  }
}

/// Turns the gradient of the weights into that of the dot products, in place. A warp takes a query.
__global__ void softmaxBackwardKernel(Tensor weights, Tensor weightGradient, float scale) {
  const int64_t query = threadInGrid() / kWarpSize;
  if (query >= weights.rows) return;
  const float* weight = weights.row<float>(query);
  float* gradient = weightGradient.row<float>(query);
  float expected = 0;
  for (int key = threadIdx.x % kWarpSize; key < weights.cols; key += kWarpSize) expected += weight[key] * gradient[key];
  expected = reduceTeam<rules::Sum>(expected, kWarpSize);
  for (int key = threadIdx.x % kWarpSize; key < weights.cols; key += kWarpSize) {
    gradient[key] = scale * weight[key] * (gradient[key] - expected);
  }
}

/// A thread takes an octet of one query or key, and walks over the other side of its group.
template <bool kOfKeys>
__global__ void dotBackwardKernel(kernel::AlignmentBackward task, AttentionShape shape) {
  const kernel::Attention& attention = task.forward.attention;
  const Tensor gradient = shape.columnsOf(kOfKeys ? task.keyGradient : task.queryGradient, 0);
  const Tensor others = shape.columnsOf(kOfKeys ? attention.query : attention.key, 0);
  const int longest = kOfKeys ? attention.maxKeys : attention.maxQueries;
  visitOctets(shape.groups * longest, shape.headWidth, [&](int64_t slot, int64_t col) {
    const Group group(attention, slot / longest);
    const int own = slot % longest;
    if (own >= (kOfKeys ? group.keys : group.queries)) return;
    const int row = (kOfKeys ? group.firstKey : group.firstQuery) + own;
    Octet sum = loadAny(gradient, row, col);
    for (int other = 0; other < (kOfKeys ? group.queries : group.keys); ++other) {
      const float dot =
          task.weightGradient.row<float>(group.firstQuery + (kOfKeys ? other : own))[kOfKeys ? own : other];
      addTo(sum, loadAny(others, (kOfKeys ? group.firstQuery : group.firstKey) + other, col), dot);
    }
    storeAny(gradient, row, col, sum);
  });
}

__global__ void alignmentLossKernel(kernel::AlignmentLoss task) {
  const int64_t query = threadInGrid();
  if (query >= task.weights.rows) return;
  const int32_t* offsets = task.linkOffsets.row<int32_t>() + query;
  const float gradientScale = task.gradientScale ? static_cast<float>(*task.gradientScale.row<double>()) : 1.0F;
  task.losses.row<float>()[query] =
      rules::linkLoss(task.weights.row<float>(query), task.weightGradient.row<float>(query),
                      task.linkedKeys.row<int32_t>() + offsets[0], offsets[1] - offsets[0], task.scale, gradientScale);
}

}  // namespace

void run(const Queue& queue, const kernel::AlignmentLoss& task) {
  launch(queue, alignmentLossKernel, {divideUp(task.weights.rows, kBlockSize)}, task);
}

void run(const Queue& queue, const kernel::AlignmentBackward& task) {
  const kernel::Attention& attention = task.forward.attention;
  const AttentionShape shape(attention);
  const Tensor& weights = task.forward.weights;
  launch(queue, softmaxBackwardKernel, {divideUp(weights.rows * kWarpSize, kBlockSize)}, weights, task.weightGradient,
         shape.scale);
  launch(queue, dotBackwardKernel<false>, octetGrid(queue, shape.groups * attention.maxQueries, shape.headWidth), task,
         shape);
  launch(queue, dotBackwardKernel<true>, octetGrid(queue, shape.groups * attention.maxKeys, shape.headWidth), task,
         shape);
}

void run(const Queue& queue, const kernel::Alignment& task) {
  const AttentionShape shape(task.attention);
  const Grid grid{divideUp(shape.groups * task.attention.maxQueries * kWarpSize, kBlockSize)};
  launch(queue, alignmentKernel, grid, task, shape);
}

}  // namespace verso::gpu
