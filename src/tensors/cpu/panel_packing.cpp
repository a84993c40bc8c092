#include <algorithm>
#include <cmath>
#include <cstring>

#include "tensors/cpu/panels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensors/cpu/panel_packing.cpp"
#include <hwy/foreach_target.h>

#include "tensors/cpu/small_matrices-inl.h"

HWY_BEFORE_NAMESPACE();
namespace verso::cpu::HWY_NAMESPACE {

/// From [outputs, inputs], where a word is already in one piece: a transposition of words.
void gatherFromRows(const Tensor& panels, const Tensor& weights) {
  const int64_t rowBytes = weights.cols * sizeOf(weights.type);
  const int64_t words = divideUp(rowBytes, 4);
  const auto bytesOf = [&](int64_t output) { return weights.rowRange(output, 1).row<char>(); };
  for (int64_t first = 0; first < roundUp(weights.rows, kPanelOutputs); first += kLanes) {
    StripLine* lines = stripOf(panels, first / kStripOutputs * kStripOutputs) + kHeaderLines;
    const int64_t place = first % kStripOutputs;
    int64_t word = 0;
    for (; first + kLanes <= weights.rows && 4 * (word + kLanes) <= rowBytes; word += kLanes) {
      Vector square[kLanes];
      for (int64_t i = 0; i < kLanes; ++i) {
        std::memcpy(&square[i], bytesOf(first + i) + 4 * word, sizeof(Vector));
        if (first + i + kLanes < weights.rows) __builtin_prefetch(bytesOf(first + i + kLanes) + 4 * word, 0, 2);
      }
      transposeSquare(square);
      for (int64_t i = 0; i < kLanes; ++i) std::memcpy(lines[word + i].words + place, &square[i], sizeof(Vector));
    }
    for (; word < words; ++word) {
      std::fill_n(lines[word].words + place, kLanes, 0U);
      for (int64_t i = 0; i < std::min(kLanes, weights.rows - first); ++i) {
        std::memcpy(lines[word].words + place + i, bytesOf(first + i) + 4 * word,
                    4 * word + 4 <= rowBytes ? 4 : sizeof(Bfloat16));
      }
    }
  }
}

/// From [inputs, outputs]. A word of bfloat16 interleaves two rows.
template <class Bits>
void gatherFromColumns(const Tensor& panels, const Tensor& weights) {
  constexpr int64_t kRowsInWord = 4 / sizeof(Bits);
  constexpr int64_t kRowsAhead = 8;
  for (int64_t row = 0; row < weights.rows; row += kRowsInWord) {
    const bool hasSecond = kRowsInWord == 2 && row + 1 < weights.rows;
    const uint32_t secondMask = hasSecond ? ~0U : 0U;
    const bool looksAhead = row + kRowsAhead + kRowsInWord <= weights.rows;
    for (int64_t first = 0; first < roundUp(weights.cols, kPanelOutputs); first += kStripOutputs) {
      uint32_t* words = stripOf(panels, first)[kHeaderLines + row / kRowsInWord].words;
      const int64_t count = std::clamp<int64_t>(weights.cols - first, 0, kStripOutputs);
      const Bits* low = weights.row<Bits>(row) + std::min(first, weights.cols);
      const Bits* high = hasSecond ? low + weights.stride : low;
      const auto join = [=](int32_t i) VERSO_LANES { words[i] = low[i] | ((uint32_t{high[i]} << 16) & secondMask); };
      if (count == kStripOutputs) {
        for (int64_t i = 0; looksAhead && i < kRowsInWord; ++i)
          __builtin_prefetch(low + (kRowsAhead + i) * weights.stride);
        each(kStripOutputs, join);
      } else {
        std::fill_n(words, kStripOutputs, 0U);
        each(count, join);
      }
    }
  }
}

void gather(const Tensor& panels, const Tensor& weights, WeightOrder order) {
  if (order == WeightOrder::ByOutputs) return gatherFromRows(panels, weights);
  if (weights.type == Type::Bfloat16) return gatherFromColumns<uint16_t>(panels, weights);
  gatherFromColumns<uint32_t>(panels, weights);
}

void roundStrip(StripLine* strip, const StripLine* wide, int64_t inputs) {
  std::fill_n(strip + kHeaderLines, wordsFor(inputs, Type::Bfloat16), StripLine{});
  for (int64_t input = 0; input < inputs; ++input) {
    uint32_t* words = strip[kHeaderLines + input / 2].words;
    each(kStripOutputs,
         [=, values = wide[input].words, shift = static_cast<int>(input % 2 * 16)](int32_t i)
             VERSO_LANES { words[i] |= uint32_t{Bfloat16(std::bit_cast<float>(values[i])).bits} << shift; });
  }
}

/// Each output gets the scale that takes its largest weight to 127.
void quantiseStrip(StripLine* strip, const StripLine* wide, int64_t inputs) {
  float largestValues[kStripOutputs] = {};
  float factorValues[kStripOutputs];
  int32_t sumValues[kStripOutputs] = {};
  float* peaks = largestValues;
  float* factors = factorValues;
  int32_t* sums = sumValues;
  for (int64_t input = 0; input < inputs; ++input) {
    each(kStripOutputs, [=, values = wide[input].words](int32_t i) VERSO_LANES {
      peaks[i] = rules::Max::combine(peaks[i], std::abs(std::bit_cast<float>(values[i])));
    });
  }
  each(kStripOutputs, [=](int32_t i) VERSO_LANES { factors[i] = peaks[i] > 1e-30F ? 127 / peaks[i] : 0.0F; });
  std::fill_n(strip + kHeaderLines, wordsFor(inputs, Type::Int8), StripLine{});
  for (int64_t input = 0; input < inputs; ++input) {
    uint32_t* words = strip[kHeaderLines + input / 4].words;
    each(kStripOutputs,
         [=, values = wide[input].words, shift = static_cast<int>(input % 4 * 8)](int32_t i) VERSO_LANES {
           const int32_t level = nearestInteger(std::bit_cast<float>(values[i]) * factors[i]);
           sums[i] += level;
           words[i] |= (static_cast<uint32_t>(level) & 0xFFU) << shift;
         });
  }
  for (int64_t i = 0; i < kStripOutputs; ++i) {
    const float scale = peaks[i] / 127;
    strip[kScaleLine].words[i] = std::bit_cast<uint32_t>(scale);
    strip[kSumLine].words[i] = std::bit_cast<uint32_t>(scale * static_cast<float>(sums[i]));
  }
}

void pack(const Tensor& panels, const Tensor& weights, WeightOrder order) {
  if (weights.type == panels.type) return gather(panels, weights, order);
  std::vector<StripLine> memory(panelBytes(kPanelOutputs, panels.cols, Type::Float32) / sizeof(StripLine));
  for (int64_t first = 0; first < panels.rows; first += kPanelOutputs) {
    const int64_t count = std::min(kPanelOutputs, panels.rows - first);
    const Tensor wide = panelsAt(memory.data(), Type::Float32, count, panels.cols);
    gather(wide, outputsOf(weights, order, first, count), order);
    for (int64_t output = 0; output < kPanelOutputs; output += kStripOutputs) {
      (panels.type == Type::Int8 ? quantiseStrip : roundStrip)(stripOf(panels, first + output),
                                                               stripOf(wide, output) + kHeaderLines, panels.cols);
    }
  }
}

}  // namespace verso::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace verso::cpu {
HWY_EXPORT(pack);

void packPanels(const Tensor& panels, const Tensor& weights, WeightOrder order) {
  HWY_DYNAMIC_DISPATCH(pack)(panels, weights, order);
}
}  // namespace verso::cpu
#endif
