// The attention of recurrent decoders. Its hidden layer, a row for each pair of query and key, is never stored.
// A block takes a query: first its warps share the keys, and then its threads share the columns.

#include "tensors/gpu/reductions.cuh"
#include "tensors/gpu/softmax.cuh"

namespace verso::gpu {
namespace {

struct Keys {
  int first;
  int count;

  __device__ __forceinline__ Keys(const kernel::AdditiveAttention& task, int group)
      : first(task.keyOffsets.row<int32_t>()[group]), count(task.keyOffsets.row<int32_t>()[group + 1] - first) {}
};

__device__ __forceinline__ Octet hiddenLayer(Octet query, const Octet& key) {
#pragma unroll
  for (int i = 0; i < kOctet; ++i) query[i] = rules::tanh(query[i] + key[i]);
  return query;
}

/// The slope of tanh, from its values.
__device__ __forceinline__ Octet slopeAt(Octet hidden) {
#pragma unroll
  for (float& value : hidden.values) value = 1.0F - value * value;
  return hidden;
}

/// results[j] = the sum of terms(j, col) over the octets of a row. The whole block must call this, and can read the
/// results afterwards.
template <class Terms>
__device__ __forceinline__ void sumForEachKey(float* results, int keys, int64_t width, Terms terms) {
  const int lane = threadIdx.x % kWarpSize;
  for (int j = threadIdx.x / kWarpSize; j < keys; j += blockDim.x / kWarpSize) {
    float sum = 0;
    for (int col = lane * kOctet; col < width; col += kWarpSize * kOctet) sum += sumOf(terms(j, col));
    sum = reduceTeam<rules::Sum>(sum, kWarpSize);
    if (lane == 0) results[j] = sum;
  }
  __syncthreads();
}

__global__ void additiveAttentionKernel(kernel::AdditiveAttention task) {
  const int row = blockIdx.x;
  const Keys keys(task, task.groupOfQuery.row<int32_t>()[row]);
  float* weights = task.weights.row<float>(row);
  sumForEachKey(weights, keys.count, task.keys.cols, [&](int j, int col) {
    return hiddenLayer(loadAny(task.queries, row, col), loadAny(task.keys, keys.first + j, col)) *
           loadAny(task.scorer, 0, col);
  });

  SoftmaxSum softmax;
  for (int j = threadIdx.x; j < keys.count; j += blockDim.x) softmax = SoftmaxSum::combine(softmax, {weights[j], 1});
  softmax = reduceBlock<SoftmaxSum>(softmax);
  for (int j = threadIdx.x; j < task.weights.cols; j += blockDim.x)
    weights[j] = j < keys.count ? exponential(softmax.logProbability(weights[j])) : 0.0F;
  __syncthreads();

  for (int col = threadIdx.x * kOctet; col < task.values.cols; col += blockDim.x * kOctet) {
    Octet context{};
    for (int j = 0; j < keys.count; ++j) addTo(context, loadAny(task.values, keys.first + j, col), weights[j]);
    storeAny(task.context, row, col, context);
  }
}

__global__ void additiveQueryBackwardKernel(kernel::AdditiveQueryBackward task) {
  const kernel::AdditiveAttention& forward = task.forward;
  const int row = blockIdx.x;
  const Keys keys(forward, forward.groupOfQuery.row<int32_t>()[row]);
  const float* weights = forward.weights.row<float>(row);
  float* scores = task.scoreGradient.row<float>(row);
  sumForEachKey(scores, keys.count, forward.values.cols, [&](int j, int col) {
    return loadAny(task.contextGradient, row, col) * loadAny(forward.values, keys.first + j, col);
  });

  float mean = 0;
  for (int j = threadIdx.x; j < keys.count; j += blockDim.x) {
    if (task.weightGradient) scores[j] += task.weightGradient.row<float>(row)[j];
    mean += weights[j] * scores[j];
  }
  mean = reduceBlock<rules::Sum>(mean);
  for (int j = threadIdx.x; j < keys.count; j += blockDim.x) scores[j] = weights[j] * (scores[j] - mean);
  __syncthreads();

  for (int col = threadIdx.x * kOctet; col < forward.keys.cols; col += blockDim.x * kOctet) {
    const Octet query = loadAny(forward.queries, row, col);
    Octet sums{};
    for (int j = 0; j < keys.count; ++j)
      addTo(sums, slopeAt(hiddenLayer(query, loadAny(forward.keys, keys.first + j, col))), scores[j]);
    storeGradient(task.queryGradient, row, col, sums * loadAny(forward.scorer, 0, col));
  }
}

/// Calls use(the row of a query, j) for each query that attends to the key in `row`, which is key j of its group.
template <class Use>
__device__ __forceinline__ void visitQueries(const kernel::AdditiveKeyBackward& task, int64_t row, Use use) {
  const int group = task.groupOfKey.row<int32_t>()[row];
  const int64_t j = row - task.forward.keyOffsets.row<int32_t>()[group];
  const int32_t* range = task.queryOffsets.row<int32_t>() + group;
  for (int query = range[0]; query < range[1]; ++query) use(task.queryRows.row<int32_t>()[query], j);
}

__global__ void additiveKeyBackwardKernel(kernel::AdditiveKeyBackward task) {
  const kernel::AdditiveAttention& forward = task.forward;
  visitOctets(forward.values.rows, forward.values.cols, [&](int64_t row, int64_t col) {
    Octet sums{};
    visitQueries(task, row, [&](int query, int64_t j) {
      addTo(sums, loadAny(task.contextGradient, query, col), forward.weights.row<float>(query)[j]);
    });
    storeGradient(task.valueGradient, row, col, sums);
  });
  visitOctets(forward.keys.rows, forward.keys.cols, [&](int64_t row, int64_t col) {
    const Octet key = loadAny(forward.keys, row, col);
    Octet slopes{};
    Octet terms{};
    visitQueries(task, row, [&](int query, int64_t j) {
      const float score = task.scoreGradient.row<float>(query)[j];
      const Octet hidden = hiddenLayer(loadAny(forward.queries, query, col), key);
      addTo(slopes, slopeAt(hidden), score);
      addTo(terms, hidden, score);
    });
    storeGradient(task.keyGradient, row, col, slopes * loadAny(forward.scorer, 0, col));
    storeAny(task.scorerTerms, row, col, terms);
  });
}

Grid gridOf(const kernel::AdditiveAttention& task) {
  return {task.queries.rows, powerOfTwo(task.keys.cols / 2, kWarpSize, kBlockSize), kBlockReductionBytes<SoftmaxSum>};
}

}  // namespace

void run(const Queue& queue, const kernel::AdditiveAttention& task) {
  launch(queue, additiveAttentionKernel, gridOf(task), task);
}

void run(const Queue& queue, const kernel::AdditiveQueryBackward& task) {
  launch(queue, additiveQueryBackwardKernel, gridOf(task.forward), task);
}

void run(const Queue& queue, const kernel::AdditiveKeyBackward& task) {
  launch(queue, additiveKeyBackwardKernel, octetGrid(queue, task.forward.keys.rows, task.forward.keys.cols), task);
}

}  // namespace verso::gpu
