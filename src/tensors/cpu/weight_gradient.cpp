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

#define VERSO_PAIR_PRODUCTS __attribute__((target("avx512f,avx512bw,avx512bf16")))

namespace {

// A panel of each side fits the first-level cache, and the packed blocks fit the second.
constexpr int64_t kBlockTokens = 256;
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockColumns = 1024;
constexpr int64_t kTileRows = 8;

uint32_t firstBits(int64_t count) {
  return count >= 32 ? ~0U : (1U << count) - 1;
}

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

}  // namespace

/// Some columns of a range of tokens, packed as [panels][pairs of tokens] with zeros beyond the edges.
class WeightGradientKernel::Block {
 public:
  VERSO_PAIR_PRODUCTS Block(std::vector<Pairs>& memory, const Tensor& source)
      : pairs_(divideUp(source.rows, 2)), columns_(source.cols) {
    // The odd stride keeps the panels out of each other's cache sets.
    memory.resize(std::max<size_t>(memory.size(), divideUp(columns_, kPanelColumns) * stride()));
    panels_ = memory.data();
    alignas(64) uint16_t order[2][32];
    for (int i = 0; i < 64; ++i) order[i / 32][i % 32] = static_cast<uint16_t>(i / 2 + i % 2 * 32);
    const __m512i lowHalves = _mm512_load_si512(order[0]);
    const __m512i highHalves = _mm512_load_si512(order[1]);

    for (int64_t pair = 0; pair < pairs_; ++pair) {
      const bool hasSecond = 2 * pair + 1 < source.rows;
      const auto* first = source.row<uint16_t>(2 * pair);
      const auto* second = hasSecond ? first + source.stride : first;
      const auto* ahead = source.row<uint16_t>(std::min(2 * pair + 8, source.rows - 1));
      const int64_t next = 2 * pair + 9 < source.rows ? source.stride : 0;
      for (int64_t column = 0; column < columns_; column += kPanelColumns) {
        __builtin_prefetch(ahead + column);
        __builtin_prefetch(ahead + next + column);
        const __mmask32 inside = firstBits(columns_ - column);
        const __m512i even = _mm512_maskz_loadu_epi16(inside, first + column);
        const __m512i odd = _mm512_maskz_loadu_epi16(hasSecond ? inside : 0, second + column);
        uint32_t* packed = panelOf(column)[pair].columns;
        _mm512_store_si512(packed, _mm512_permutex2var_epi16(even, lowHalves, odd));
        _mm512_store_si512(packed + 16, _mm512_permutex2var_epi16(even, highHalves, odd));
      }
    }
  }

  /// out (+)= thisᵀ b
  void multiply(const Block& b, const Tensor& out, bool accumulate, const Tensor& nextA, const Tensor& nextB) const {
    const int64_t tiles = divideUp(columns_, kTileRows) * divideUp(b.columns_, kPanelColumns);
    Lookahead aheadInA(nextA, tiles);
    Lookahead aheadInB(nextB, tiles);
    for (int64_t panel = 0; panel < columns_; panel += kPanelColumns) {
      for (int64_t column = 0; column < b.columns_; column += kPanelColumns) {
        for (int64_t row = panel; row < std::min(panel + kPanelColumns, columns_); row += kTileRows) {
          aheadInA.step();
          aheadInB.step();
          multiplyTile(b, out, row, column, accumulate);
        }
      }
    }
  }

 private:
  int64_t stride() const { return pairs_ | 1; }
  Pairs* panelOf(int64_t column) const { return panels_ + column / kPanelColumns * stride(); }

  VERSO_PAIR_PRODUCTS void multiplyTile(const Block& b, const Tensor& out, int64_t row, int64_t column,
                                        bool accumulate) const {
    const int64_t rows = std::min(kTileRows, columns_ - row);
    for (int64_t r = 0; r < rows; ++r) {
      for (const int64_t half : {0, 16}) __builtin_prefetch(out.row<float>(row + r) + column + half, 1);
    }

    __m512 sums[kTileRows][2] = {};
    const Pairs* left = panelOf(row);
    const Pairs* right = b.panelOf(column);
    const int64_t firstOfLeft = row % kPanelColumns;
    for (int64_t pair = 0; pair < pairs_; ++pair) {
      const auto low = reinterpret_cast<__m512bh>(_mm512_load_si512(right[pair].columns));
      const auto high = reinterpret_cast<__m512bh>(_mm512_load_si512(right[pair].columns + 16));
#pragma GCC unroll 8
      for (int64_t r = 0; r < kTileRows; ++r) {
        const auto both =
            reinterpret_cast<__m512bh>(_mm512_set1_epi32(static_cast<int>(left[pair].columns[firstOfLeft + r])));
        sums[r][0] = _mm512_dpbf16_ps(sums[r][0], both, low);
        sums[r][1] = _mm512_dpbf16_ps(sums[r][1], both, high);
      }
    }

    const uint32_t inside = firstBits(b.columns_ - column);
#pragma GCC unroll 16
    for (int64_t i = 0; i < 2 * kTileRows; ++i) {
      if (i / 2 >= rows) break;
      float* target = out.row<float>(row + i / 2) + column + i % 2 * 16;
      const auto mask = static_cast<__mmask16>(inside >> (i % 2 * 16));
      _mm512_mask_storeu_ps(target, mask,
                            _mm512_add_ps(sums[i / 2][i % 2], _mm512_maskz_loadu_ps(accumulate ? mask : 0, target)));
    }
  }

  int64_t pairs_, columns_;
  Pairs* panels_;
};

void WeightGradientKernel::run(const kernel::Product& task) {
  const int64_t blockTokens = roundUp(divideUp(task.a.rows, divideUp(task.a.rows, kBlockTokens)), 2);
  for (int64_t token = 0; token < task.a.rows; token += blockTokens) {
    const int64_t tokens = std::min(blockTokens, task.a.rows - token);
    for (int64_t column = 0; column < task.out.cols; column += kBlockColumns) {
      const int64_t columns = std::min(kBlockColumns, task.out.cols - column);
      const Block b(b_, task.b.rowRange(token, tokens).columnRange(column, columns));
      for (int64_t row = 0; row < task.out.rows; row += kBlockRows) {
        const int64_t rows = std::min(kBlockRows, task.out.rows - row);
        const bool isLast = row + rows == task.out.rows;
        const auto blockOf = [&](const Tensor& side, int64_t firstToken, int64_t first, int64_t most) {
          return side.rowRange(firstToken, std::min(blockTokens, side.rows - firstToken))
              .columnRange(first, std::min(most, side.cols - first));
        };
        Block(a_, blockOf(task.a, token, row, kBlockRows))
            .multiply(b, task.out.rowRange(row, rows).columnRange(column, columns), task.accumulate || token > 0,
                      blockOf(task.a, isLast ? token + tokens : token, isLast ? 0 : row + rows, kBlockRows),
                      isLast ? blockOf(task.b, token + tokens, 0, kBlockColumns) : Tensor{});
      }
    }
  }
}

#else

// Never called: no other processor has the instruction.
void WeightGradientKernel::run(const kernel::Product& /*task*/) {}

#endif

}  // namespace verso::cpu
