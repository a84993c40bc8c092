// Residual, dropout and normalisation in one pass over memory. A team of up to 32 lanes takes a row.

#include "tensors/gpu/column_sums.cuh"
#include "tensors/gpu/held_row.cuh"
#include "tensors/gpu/reductions.cuh"

namespace verso::gpu {
namespace {

using kernel::Norm;

/// Rows up to 512 wide stay in registers. The rest of a wider row is read again, from the cache.
constexpr int kHeld = 2;
constexpr int kBackwardBlocksPerMultiprocessor = 2;

int lanesPerRow(int64_t cols) {
  return powerOfTwo(divideUp(cols, kHeld * kOctet), 1, kWarpSize);
}

template <class T>
struct Summands {
  Packed<T> in;
  Packed<T> residual;
};

template <class T>
__global__ void __launch_bounds__(kBlockSize) residualNormKernel(kernel::ResidualNorm task, int lanes) {
  // Teams beyond the last row still take part in their warp's shuffles, with nothing to add.
  const int64_t ownRow = threadInGrid() / lanes;
  const int64_t row = std::min(ownRow, task.out.rows - 1);
  const int width = ownRow == row ? task.out.cols : 0;
  const int lane = threadIdx.x % lanes;
  const auto summands = holdRow<kHeld>(lane * kOctet, lanes * kOctet, width, [&](int col) {
    return Summands<T>{fetch<T>(task.in, row, col), task.residual ? fetch<T>(task.residual, row, col) : Packed<T>{}};
  });
  const random::DropoutMask mask = maskOf(task.dropout, row);
  const auto sums = summands.map([&](const Summands<T>& fetched, int col) {
    Octet sum = dropped(widen(fetched.in), mask, col);
    addTo(sum, widen(fetched.residual));
    return sum;
  });
  if (task.norm == Norm::None) return sums.visit([&](const Octet& sum, int col) { store<T>(task.out, row, col, sum); });

  float mean = 0;
  if (task.norm == Norm::Layer) {
    sums.visit([&](const Octet& sum, int /*col*/) { mean += sumOf(sum); });
    mean = reduceTeam<rules::Sum>(mean, lanes) / task.out.cols;
  }
  const auto centred = [&](Octet sum, int col) {
#pragma unroll
    for (float& value : sum.values) value -= mean;
    return padded(sum, width - col, 0);
  };
  float squares = 0;
  sums.visit([&](const Octet& sum, int col) { squares += sumOf(centred(sum, col) * centred(sum, col)); });
  squares = reduceTeam<rules::Sum>(squares, lanes);
  // A recurrent model normalises the products of its zero first state and input. At such a flat row the slope is
  // 1 / sqrt(epsilon), which overflows float16 at any loss scale, so there it passes no gradient.
  const bool flat = std::is_same_v<T, Float16> && squares == 0;
  const float inverseDeviation = flat ? 0.0F : 1.0F / sqrtf(squares / task.out.cols + task.epsilon);

  if (task.normalized && lane == 0 && width > 0) task.inverseDeviation.row<float>()[row] = inverseDeviation;
  sums.visit([&](const Octet& sum, int col) {
    const Octet normalized = centred(sum, col) * inverseDeviation;
    Octet out = normalized * load<float>(task.gain, 0, col);
    if (task.bias) addTo(out, load<float>(task.bias, 0, col));
    if (task.normalized) store<T>(task.normalized, row, col, normalized);
    store<T>(task.out, row, col, out);
  });
}

/// A Source of the summands of the gain's gradient.
template <class T>
struct GainSummands {
  static constexpr int kRowsInFlight = 4 / sizeof(T);
  Tensor outGradient;
  Tensor normalized;

  struct Fetched {
    Packed<T> outGradient;
    Packed<T> normalized;
  };

  __device__ __forceinline__ Fetched fetch(int64_t row, int64_t col) const {
    return {gpu::fetch<T>(outGradient, row, col), normalized ? gpu::fetch<T>(normalized, row, col) : Packed<T>{}};
  }
  __device__ __forceinline__ Octet finish(const Fetched& fetched, int64_t /*row*/, int64_t /*col*/) const {
    return widen(fetched.outGradient) * widen(fetched.normalized);
  }
};

template <class T>
__device__ __forceinline__ void deliver(const kernel::Gradient& gradient, int64_t row, int col, Octet octet) {
  if (!gradient.tensor) return;
  if (gradient.accumulate) addTo(octet, load<T>(gradient.tensor, row, col));
  store<T>(gradient.tensor, row, col, octet);
}

/// Each block loops over rows, and leaves one row of partial sums for the columns that it holds in registers.
template <class T>
__global__ void __launch_bounds__(kBlockSize, kBackwardBlocksPerMultiprocessor)
    residualNormBackwardKernel(kernel::ResidualNormBackward task, int lanes, Tensor gainPartials, Tensor biasPartials) {
  using Fetched = typename GainSummands<T>::Fetched;
  const GainSummands<T> source{task.outGradient, task.normalized};
  const int64_t rows = task.outGradient.rows;
  const int teams = kBlockSize / lanes;
  Octet gainSums[kHeld] = {};
  Octet biasSums[kHeld] = {};

  for (int64_t firstRow = int64_t{blockIdx.x} * teams; firstRow < rows; firstRow += int64_t{gridDim.x} * teams) {
    const int64_t ownRow = firstRow + threadIdx.x / lanes;
    const int64_t row = std::min(ownRow, rows - 1);
    const auto held =
        holdRow<kHeld>(threadIdx.x % lanes * kOctet, lanes * kOctet, ownRow == row ? task.outGradient.cols : 0,
                       [&](int col) { return source.fetch(row, col); });
    const random::DropoutMask mask = maskOf(task.dropout, row);
    const auto intoNorm = [&](const Fetched& fetched, int col) {
      const Octet gradient = widen(fetched.outGradient);
      return task.norm == Norm::None || task.gainLast ? gradient : gradient * load<float>(task.gain, 0, col);
    };

    float mean = 0;
    float projection = 0;
    float inverseDeviation = 1;
    if (task.norm != Norm::None) {
      inverseDeviation = task.inverseDeviation.row<float>()[row];
      held.visitHeld([&](const Fetched& fetched, int col, int slot) {
        addTo(gainSums[slot], source.finish(fetched, row, col));
        addTo(biasSums[slot], widen(fetched.outGradient));
      });
      held.visit([&](const Fetched& fetched, int col) {
        const Octet gradient = intoNorm(fetched, col);
        mean += sumOf(gradient);
        projection += sumOf(gradient * widen(fetched.normalized));
      });
      mean = task.norm == Norm::Layer ? reduceTeam<rules::Sum>(mean, lanes) / task.outGradient.cols : 0.0F;
      projection = reduceTeam<rules::Sum>(projection, lanes) / task.outGradient.cols;
    }

    held.visit([&](const Fetched& fetched, int col) {
      Octet gradient = intoNorm(fetched, col);
      addTo(gradient, widen(fetched.normalized), -projection);
#pragma unroll
      for (float& value : gradient.values) value = (value - mean) * inverseDeviation;
      if (task.norm != Norm::None && task.gainLast) gradient = gradient * load<float>(task.gain, 0, col);
      deliver<T>(task.inGradient, row, col, dropped(gradient, mask, col));
      deliver<T>(task.residualGradient, row, col, gradient);
    });
  }

#pragma unroll
  for (int slot = 0; slot < kHeld; ++slot) {
    if (gainPartials) sumTeams(gainSums[slot], lanes, {gainPartials, false}, blockIdx.x, slot * lanes * kOctet);
    if (biasPartials) sumTeams(biasSums[slot], lanes, {biasPartials, false}, blockIdx.x, slot * lanes * kOctet);
  }
}

/// The gradients of gain and bias from `first` on, which the row kernel has no registers for.
template <class T>
void sumRemainingColumns(const Queue& queue, const kernel::ResidualNormBackward& task, int64_t first) {
  const int64_t count = task.outGradient.cols - first;
  const auto rest = [&](const Tensor& tensor) { return tensor.columnRange(first, count); };
  const GainSummands<T> summands{rest(task.outGradient), rest(task.normalized)};
  sumColumns(queue, rest(task.gainGradient), summands, task.outGradient.rows, count);
  if (task.biasGradient) run(queue, kernel::SumRows{rest(task.biasGradient), rest(task.outGradient)});
}

}  // namespace

void run(const Queue& queue, const kernel::ResidualNorm& task) {
  const int lanes = lanesPerRow(task.out.cols);
  const Grid grid{divideUp(task.out.rows * lanes, kBlockSize)};
  visitFloats(task.out.type, [&]<class T>(T) { launch(queue, residualNormKernel<T>, grid, task, lanes); });
}

void run(const Queue& queue, const kernel::ResidualNormBackward& task) {
  const Tensor& outGradient = task.outGradient;
  if (outGradient.size() == 0) return;
  const int lanes = lanesPerRow(outGradient.cols);
  const int64_t heldCols = std::min<int64_t>(outGradient.cols, kHeld * lanes * kOctet);
  const int64_t blocks = std::min(divideUp(outGradient.rows * lanes, kBlockSize),
                                  int64_t{queue.multiprocessors} * kBackwardBlocksPerMultiprocessor);
  const Tensor partials = Tensor::dense(queue.scratch, Type::Float32, 2 * blocks, heldCols);
  const auto partialSums = [&](const Tensor& total, int64_t firstRow) {
    if (task.norm == Norm::None || !total) return PartialSums{};
    return PartialSums{total.columnRange(0, heldCols), partials.rowRange(firstRow, blocks)};
  };
  const PartialSums gain = partialSums(task.gainGradient, 0);
  const PartialSums bias = partialSums(task.biasGradient, blocks);

  visitFloats(outGradient.type, [&]<class T>(T) {
    // This comes first, since the row kernel may overwrite outGradient.
    if (gain.total && heldCols < outGradient.cols) sumRemainingColumns<T>(queue, task, heldCols);
    launch(queue, residualNormBackwardKernel<T>, {blocks, kBlockSize, kTeamSumBytes}, task, lanes, gain.partials,
           bias.partials);
  });
  if (gain.total) addPartialSums(queue, gain, bias);
}

}  // namespace verso::gpu
