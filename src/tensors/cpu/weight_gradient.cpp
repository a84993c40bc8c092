#include "tensors/cpu/weight_gradient.h"

#include <algorithm>

#include "tensors/cpu/instruction_set.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace verso::cpu {

bool WeightGradientKernel::suits(const kernel::Product& task) {
  return task.form == kernel::ProductForm::WeightGradient && task.a.type == Type::Bfloat16 &&
         task.out.type == Type::Float32 && instructionSet().pairProducts;
}

#ifdef __x86_64__

#define VERSO_DOT_PRODUCTS __attribute__((target("avx512f,avx512bw,avx512bf16,avx512vnni")))

namespace {

// A tile's strips fit the first-level cache, and the packed blocks fit the second.
constexpr int64_t kBlockWords = 128;
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockColumns = 1024;
constexpr int64_t kTileRows = 8;
constexpr int64_t kTileColumns = WeightGradientKernel::kTileColumns;

/// Fetches a block a little at a time while the one before it is multiplied, so that packing does not wait for memory.
class Lookahead {
 public:
  Lookahead(const Tensor& block, int64_t steps) : block_(block), rowsInStep_(divideUp(block.rows, steps)) {}

  __attribute__((always_inline)) void step() {
    for (const int64_t end = std::min(row_ + rowsInStep_, block_.rows); row_ < end; ++row_) {
      for (int64_t column = 0; column < block_.cols; column += 32)
        __builtin_prefetch(block_.row<uint16_t>(row_) + column, 0, 2);
    }
  }

 private:
  Tensor block_;
  int64_t rowsInStep_;
  int64_t row_ = 0;
};

template <Type kType>
VERSO_DOT_PRODUCTS void multiplyTile(const Tensor& a, const Tensor& b, const Tensor& out, int64_t row, int64_t column,
                                     bool accumulate) {
  const int64_t rows = std::min(kTileRows, out.rows - row);
  for (int64_t r = 0; r < rows; ++r) {
    for (const int64_t half : {0, 16}) __builtin_prefetch(out.row<float>(row + r) + column + half, 1);
  }

  const StripLine* left = stripOf(a, row & -kStripOutputs);
  const int64_t place = row % kStripOutputs;
  const StripLine* right[2] = {stripOf(b, column), stripOf(b, column + kStripOutputs)};
  // The steps are assembly, so that one array holds the sums of either type.
  __m512 sums[kTileRows][2] = {};
  for (int64_t line = kHeaderLines, end = line + wordsFor(a.cols, kType); line < end; ++line) {
    __m512i halves[2] = {_mm512_load_si512(right[0] + line), _mm512_load_si512(right[1] + line)};
    // One side of a product of bytes is unsigned, so this adds 128 to it.
    if constexpr (kType == Type::Int8) {
      halves[0] ^= _mm512_set1_epi8(-128);
      halves[1] ^= _mm512_set1_epi8(-128);
    }
#pragma GCC unroll 8
    for (int64_t r = 0; r < kTileRows; ++r) {
      const __m512i word = _mm512_set1_epi32(static_cast<int>(left[line].words[place + r]));
#pragma GCC unroll 2
      for (int64_t half = 0; half < 2; ++half) {
        // NOLINTNEXTLINE(bugprone-branch-clone): it does not read assembly.
        if constexpr (kType == Type::Int8) {
          asm("vpdpbusd %2, %1, %0" : "+v"(sums[r][half]) : "v"(halves[half]), "v"(word));
        } else {
          asm("vdpbf16ps %2, %1, %0" : "+v"(sums[r][half]) : "v"(halves[half]), "v"(word));
        }
      }
    }
  }

  const uint32_t inside = out.cols - column >= kTileColumns ? ~0U : (1U << (out.cols - column)) - 1;
#pragma GCC unroll 16
  for (int64_t i = 0; i < 2 * kTileRows; ++i) {
    const int64_t r = i / 2;
    if (r >= rows) break;
    __m512 value = sums[r][i % 2];
    if constexpr (kType == Type::Int8) {
      const auto ofRow = [&](int line) { return std::bit_cast<float>(left[line].words[place + r]); };
      value = _mm512_maskz_cvtepi32_ps(0xFFFF, _mm512_castps_si512(value)) * ofRow(kScaleLine) - 128 * ofRow(kSumLine);
      value *= _mm512_load_ps(right[i % 2] + kScaleLine);
    }
    float* target = out.row<float>(row + r) + column + i % 2 * 16;
    const auto mask = static_cast<__mmask16>(inside >> (i % 2 * 16));
    _mm512_mask_storeu_ps(target, mask, value + _mm512_maskz_loadu_ps(accumulate ? mask : 0, target));
  }
}

/// out (+)= a bᵀ, for panels.
void multiplyBlock(const Tensor& a, const Tensor& b, const Tensor& out, bool accumulate, const Tensor& nextA,
                   const Tensor& nextB) {
  const auto tile = a.type == Type::Int8 ? multiplyTile<Type::Int8> : multiplyTile<Type::Bfloat16>;
  const int64_t tiles = divideUp(out.rows, kTileRows) * divideUp(out.cols, kTileColumns);
  Lookahead aheadInA(nextA, tiles);
  Lookahead aheadInB(nextB, tiles);
  for (int64_t first = 0; first < out.rows; first += kTileColumns) {
    for (int64_t column = 0; column < out.cols; column += kTileColumns) {
      for (int64_t row = first; row < std::min(first + kTileColumns, out.rows); row += kTileRows) {
        aheadInA.step();
        aheadInB.step();
        tile(a, b, out, row, column, accumulate);
      }
    }
  }
}

}  // namespace

void WeightGradientKernel::run(const kernel::Product& task, Type type) {
  const int64_t tokensInWord = type == Type::Int8 ? 4 : 2;
  const int64_t blocks = divideUp(task.a.rows, kBlockWords * tokensInWord);
  const int64_t blockTokens = roundUp(divideUp(task.a.rows, blocks), tokensInWord);
  const auto blockOf = [&](const Tensor& side, int64_t token, int64_t first, int64_t most) {
    if (token >= side.rows) return Tensor{};
    return side.rowRange(token, std::min(blockTokens, side.rows - token))
        .columnRange(first, std::min(most, side.cols - first));
  };
  for (int64_t token = 0; token < task.a.rows; token += blockTokens) {
    for (int64_t column = 0; column < task.out.cols; column += kBlockColumns) {
      const Tensor b = packedInto(b_, type, blockOf(task.b, token, column, kBlockColumns), WeightOrder::ByInputs);
      for (int64_t row = 0; row < task.out.rows; row += kBlockRows) {
        const Tensor a = packedInto(a_, type, blockOf(task.a, token, row, kBlockRows), WeightOrder::ByInputs);
        const bool isLast = row + a.rows == task.out.rows;
        multiplyBlock(a, b, task.out.rowRange(row, a.rows).columnRange(column, b.rows), task.accumulate || token > 0,
                      blockOf(task.a, isLast ? token + blockTokens : token, isLast ? 0 : row + a.rows, kBlockRows),
                      isLast ? blockOf(task.b, token + blockTokens, 0, kBlockColumns) : Tensor{});
      }
    }
  }
}

#else

// Never called: no other processor has the instruction.
void WeightGradientKernel::run(const kernel::Product& /*task*/, Type /*type*/) {}

#endif

}  // namespace verso::cpu
