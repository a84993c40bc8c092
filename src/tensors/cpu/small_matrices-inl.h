// Products of the small float32 matrices of one attention head. At these sizes a call into oneDNN costs more than the
// arithmetic. Highway includes this file once per instruction set, which is why the guard toggles.
#if defined(VERSO_SMALL_MATRICES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VERSO_SMALL_MATRICES_INL_H
#undef VERSO_SMALL_MATRICES_INL_H
#else
#define VERSO_SMALL_MATRICES_INL_H
#endif

#include "tensors/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace verso::cpu::HWY_NAMESPACE {

/// Matrices have room for a multiple of this many rows, and for whole vectors in each, so that tiles need no edges.
/// What a tile computes from that padding lands in padding.
constexpr int64_t kRowPadding = 16;

struct SmallMatrix {
  float* data = nullptr;
  int64_t stride = 0;

  float* row(int64_t index) const { return data + index * stride; }
};

enum class Left { Plain, Transposed };

template <int Rows, int Vectors, Left Form>
HWY_INLINE void multiplyTile(SmallMatrix out, SmallMatrix a, SmallMatrix b, int64_t row, int64_t column, int64_t depth,
                             bool accumulate) {
  Vector sums[Rows][Vectors];
  for (int r = 0; r < Rows; ++r) {
    for (int v = 0; v < Vectors; ++v) {
      sums[r][v] = accumulate ? hn::Load(kFloats, out.row(row + r) + column + v * kLanes) : hn::Zero(kFloats);
    }
  }
  for (int64_t k = 0; k < depth; ++k) {
    for (int r = 0; r < Rows; ++r) {
      const Vector left = hn::Set(kFloats, Form == Left::Plain ? a.row(row + r)[k] : a.row(k)[row + r]);
      for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = hn::MulAdd(left, hn::Load(kFloats, b.row(k) + column + v * kLanes), sums[r][v]);
      }
    }
  }
  for (int r = 0; r < Rows; ++r) {
    for (int v = 0; v < Vectors; ++v) hn::Store(sums[r][v], kFloats, out.row(row + r) + column + v * kLanes);
  }
}

/// out[rows, cols] (+)= a b, or aᵀ b, over `depth` terms.
template <Left Form>
HWY_NOINLINE void multiply(SmallMatrix out, SmallMatrix a, SmallMatrix b, int64_t rows, int64_t cols, int64_t depth,
                           bool accumulate = false) {
  int64_t column = 0;
  for (; column + kLanes < cols; column += 2 * kLanes) {
    for (int64_t row = 0; row < rows; row += 4) multiplyTile<4, 2, Form>(out, a, b, row, column, depth, accumulate);
  }
  if (column >= cols) return;
  for (int64_t row = 0; row < rows; row += 8) multiplyTile<8, 1, Form>(out, a, b, row, column, depth, accumulate);
}

HWY_INLINE void transposeSquare([[maybe_unused]] Vector* square) {
#if HWY_TARGET != HWY_SCALAR
  // Separating even from odd elements, log2(lanes) times, transposes a square.
#pragma GCC unroll 4
  for (int64_t round = 1; round < kLanes; round *= 2) {
    Vector next[kLanes];
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kFloats, square[2 * i + 1], square[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(kFloats, square[2 * i + 1], square[2 * i]);
    }
    for (int64_t i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
}

/// Lane i of the result is the sum of the lanes of vector i. It overwrites the vectors.
HWY_INLINE Vector sumEach(Vector* vectors) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int64_t count = kLanes / 2; count > 0; count /= 2) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; ++i) {
      vectors[i] = hn::Add(hn::ConcatEven(kFloats, vectors[2 * i + 1], vectors[2 * i]),
                           hn::ConcatOdd(kFloats, vectors[2 * i + 1], vectors[2 * i]));
    }
  }
#endif
  return vectors[0];
}

/// out[cols, rows] = in[rows, cols]ᵀ
HWY_INLINE void transpose(SmallMatrix out, SmallMatrix in, int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    for (int64_t column = 0; column < cols; column += kLanes) {
      Vector square[kLanes];
      for (int64_t i = 0; i < kLanes; ++i) square[i] = hn::Load(kFloats, in.row(row + i) + column);
      transposeSquare(square);
      for (int64_t i = 0; i < kLanes; ++i) hn::Store(square[i], kFloats, out.row(column + i) + row);
    }
  }
}

}  // namespace verso::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
