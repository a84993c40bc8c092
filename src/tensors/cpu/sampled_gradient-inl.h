// An unbiased estimate of the output layer's gradients that needs no matrix product.
//
// The label's share and the even share of label smoothing are exact. For the rest of the softmax, a token's other words
// lie end to end, each as long as its probability, and a comb with a random offset draws some. All draws weigh the
// same, and together exactly as much as those words. With n draws, this adds at most 1/n to the squared length of the
// token's gradient.
// Highway includes this file once per instruction set, which is why the guard toggles.
#if defined(VERSO_SAMPLED_GRADIENT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VERSO_SAMPLED_GRADIENT_INL_H
#undef VERSO_SAMPLED_GRADIENT_INL_H
#else
#define VERSO_SAMPLED_GRADIENT_INL_H
#endif

#include "tensors/cpu/softmax_chunk-inl.h"

HWY_BEFORE_NAMESPACE();
namespace verso::cpu::HWY_NAMESPACE {

/// Finds the word at a fraction of a tile's mass. The words are a square, in the order of its columns, so that running
/// sums go a vector at a time.
class TileRuler {
 public:
  TileRuler(const Tensor& exponentials, int64_t token) : words_(exponentials.cols) {
    withElement(exponentials, token, 0, [&]<class T>(const T* values) VERSO_LANES {
      if (words_ == kTileWords) return sumColumns(values);
      float padded[kTileWords] = {};
      loadRow(padded, exponentials, token);
      sumColumns(padded);
    });
    for (int64_t column = 0; column < kSide; ++column) before_[column + 1] = before_[column] + down_[kSide - 1][column];
  }

  int64_t wordAt(float fraction) const {
    const float point = fraction * before_[kSide];
    int64_t column = 0;
    for (int64_t step = kSide / 2; step > 0; step /= 2) column += step * (before_[column + step] < point);
    const float rest = std::min(point - before_[column], down_[kSide - 1][column]);
    int64_t row = 0;
    for (int64_t step = kSide / 2; step > 0; step /= 2) row += step * (down_[row + step - 1][column] < rest);
    return std::min(row * kSide + column, words_ - 1);
  }

 private:
  static constexpr int64_t kSide = 16;
  static_assert(kSide * kSide == kTileWords);

  template <class T>
  HWY_INLINE void sumColumns(const T* values) {
    for (int64_t column = 0; column < kSide; column += kLanes) {
      Vector sums = hn::Zero(kFloats);
#pragma GCC unroll 16
      for (int64_t row = 0; row < kSide; ++row) {
        sums = hn::Add(sums, loadVector(values + row * kSide + column));
        hn::Store(sums, kFloats, down_[row] + column);
      }
    }
  }

  HWY_ALIGN float down_[kSide][kSide];
  float before_[kSide + 1] = {};
  int64_t words_;
};

class SampledGradient {
 public:
  static constexpr int64_t kDraws = 64;
  /// Below this, the exact products are about as quick.
  static constexpr int64_t kLeastWords = 2000;

  static int64_t scratchFloats(int64_t tokens, int64_t vocabulary, int64_t width) {
    const int64_t tiles = divideUp(vocabulary, kTileWords);
    return Carver::padded((tiles + 1) * tokens) + Carver::padded(tokens) + tokens * kDraws +
           Carver::padded(tiles * width) + 2 * Carver::padded(width);
  }

  SampledGradient(const kernel::OutputLoss& task, const SoftmaxChunk& softmax, Carver& scratch)
      : task_(task),
        softmax_(softmax),
        tokens_(task.hidden.rows),
        width_(task.hidden.cols),
        edges_(scratch.take((softmax.tiles() + 1) * tokens_)),
        drawWeights_(scratch.take(tokens_)),
        drawn_(reinterpret_cast<int32_t*>(scratch.take(tokens_ * kDraws))),
        tileSums_(Tensor::dense(scratch.take(softmax.tiles() * width_), Type::Float32, softmax.tiles(), width_)),
        evenOfHidden_(scratch.take(width_)),
        weightSum_(scratch.take(width_)) {}

  void run(Workers& workers) {
    const int parts = workers.splitRows(tokens_, width_, [&](Range tokens, int worker) HWY_ATTR {
      placeCombs(tokens);
      float* even = workers.scratch(worker, width_ + 1);
      std::fill_n(even, width_ + 1, 0.0F);
      for (int64_t token = tokens.begin; smooths() && token < tokens.end; ++token) {
        addRow(even, task_.hidden, token, -softmax_.gradientOf(token).even);
        even[width_] -= softmax_.gradientOf(token).even;
      }
    });
    std::fill_n(evenOfHidden_, width_, 0.0F);
    addPartialSums(Tensor::dense(evenOfHidden_, Type::Float32, 1, width_), workers, parts);
    addPartialSums(Tensor::dense(&evenOfBias_, Type::Float32, 1, 1), workers, parts, width_);

    workers.forEach(softmax_.tiles(), [&](int64_t tile, int /*worker*/) HWY_ATTR {
      if (smooths()) smoothTile(tile);
      drawInTile(tile);
    });

    std::fill_n(weightSum_, width_, 0.0F);
    for (int64_t tile = 0; smooths() && tile < softmax_.tiles(); ++tile) addRow(weightSum_, tileSums_, tile);
    workers.splitRows(tokens_, width_ * kDraws, [&](Range tokens, int worker) HWY_ATTR {
      for (int64_t token = tokens.begin; token < tokens.end; ++token)
        gatherHiddenGradient(token, workers.scratch(worker, width_));
    });
  }

 private:
  bool smooths() const { return task_.smoothing > 0; }

  /// Measures the tiles in draws, from a random start below 1. Draw n is then at n + 1.
  void placeCombs(Range tokens) const {
    const int64_t count = tokens.size();
    float* others = drawWeights_ + tokens.begin;
    std::fill_n(others, count, 0.0F);
    for (int64_t tile = 0; tile < softmax_.tiles(); ++tile) {
      each(count, [=, masses = softmax_.massesOf(tile) + tokens.begin,
                   edges = edges_ + (tile + 1) * tokens_ + tokens.begin](int32_t i)
                      VERSO_LANES { edges[i] = others[i] += masses[i]; });
    }
    float* starts = edges_ + tokens.begin;
    const uint32_t* keys = task_.drawKeys.row<uint32_t>() + tokens.begin;
    for (int64_t i = 0; i < count; ++i) starts[i] = random::uniform(uint64_t{keys[i]} << 32);
    for (int64_t tile = 0; tile < softmax_.tiles(); ++tile) {
      each(count, [=, edges = starts + (tile + 1) * tokens_](int32_t i) VERSO_LANES {
        edges[i] = starts[i] + (others[i] > 0 && others[i] < 2 ? edges[i] / others[i] * kDraws : 0.0F);
      });
    }
    for (int64_t token = tokens.begin; token < tokens.end; ++token) {
      drawWeights_[token] *= softmax_.gradientOf(token).slope / kDraws;
      std::fill_n(drawn_ + token * kDraws, kDraws, -1);
    }
  }

  Range drawsIn(int64_t tile, int64_t token) const {
    return {static_cast<int64_t>(edges_[tile * tokens_ + token]),
            std::min(static_cast<int64_t>(edges_[(tile + 1) * tokens_ + token]), kDraws)};
  }

  void smoothTile(int64_t tile) const {
    auto* sums = tileSums_.row<float>(tile);
    std::fill_n(sums, width_, 0.0F);
    for (int64_t word = tile * kTileWords; word < tile * kTileWords + softmax_.wordsIn(tile); ++word) {
      addRow(sums, task_.weights, word);
      if (task_.weightGradient) storeRow(task_.weightGradient, word, evenOfHidden_, true);
      if (task_.biasGradient) task_.biasGradient.row<float>()[word] += evenOfBias_;
    }
  }

  HWY_INLINE void addToWord(int64_t word, int64_t token, float gradient) const {
    if (task_.weightGradient) addRow(task_.weightGradient.row<float>(word), task_.hidden, token, gradient);
    if (task_.biasGradient) task_.biasGradient.row<float>()[word] += gradient;
  }

  /// Calls `use` for each word of some draws, with its gradient. A likely word is drawn several times in a row.
  template <class Use>
  HWY_INLINE void forEachDrawn(int64_t token, Range draws, const Use& use) const {
    const int32_t* words = drawn_ + token * kDraws;
    for (int64_t first = draws.begin, last = first; last < draws.end; ++last) {
      if (last + 1 < draws.end && words[last + 1] == words[last]) continue;
      if (words[last] >= 0) use(words[last], drawWeights_[token] * static_cast<float>(last + 1 - first));
      first = last + 1;
    }
  }

  /// Draws for a block of tokens before it uses any: one search does not wait for another, but a branch on it would.
  void drawInTile(int64_t tile) const {
    constexpr int64_t kBlock = 64;
    constexpr int64_t kLookAhead = 4;
    const Tensor exponentials = softmax_.exponentialsOf(tile);
    for (int64_t first = 0; first < tokens_; first += kBlock) {
      const int64_t end = std::min(first + kBlock, tokens_);
      int64_t drawing[kBlock];
      int64_t count = 0;
      for (int64_t token = first; token < end; ++token) {
        drawing[count] = token;
        count += static_cast<int64_t>(drawsIn(tile, token).size() > 0);
      }
      for (int64_t i = -kLookAhead; i < count; ++i) {
        if (i + kLookAhead < count)
          prefetch(exponentials.rowRange(drawing[i + kLookAhead], 1).data,
                   exponentials.cols * sizeOf(exponentials.type));
        if (i >= 0) draw(tile, drawing[i], TileRuler(exponentials, drawing[i]));
      }
      for (const int64_t token : std::span(drawing, count)) {
        forEachDrawn(token, drawsIn(tile, token),
                     [&](int64_t word, float gradient) VERSO_LANES { addToWord(word, token, gradient); });
      }
      for (int64_t token = first; token < end; ++token) {
        if (const int64_t label = softmax_.labelIn(tile, token); label >= 0)
          addToWord(tile * kTileWords + label, token, softmax_.gradientOf(token).ofLabel);
      }
    }
  }

  HWY_INLINE void draw(int64_t tile, int64_t token, const TileRuler& ruler) const {
    const float low = edges_[tile * tokens_ + token];
    const float length = edges_[(tile + 1) * tokens_ + token] - low;
    const Range draws = drawsIn(tile, token);
    for (int64_t n = draws.begin; n < draws.end; ++n) {
      drawn_[token * kDraws + n] =
          static_cast<int32_t>(tile * kTileWords + ruler.wordAt((static_cast<float>(n + 1) - low) / length));
    }
  }

  void gatherHiddenGradient(int64_t token, float* sums) const {
    const LogitGradient& gradient = softmax_.gradientOf(token);
    each(width_, [=, all = weightSum_, even = gradient.even](int32_t i) VERSO_LANES { sums[i] = -even * all[i]; });
    addRow(sums, task_.weights, task_.labels.row<int32_t>()[token], gradient.ofLabel);
    const int32_t* coming = drawn_ + std::min(token + 1, tokens_ - 1) * kDraws;
    forEachDrawn(token, {0, kDraws}, [&](int64_t word, float ofWord) VERSO_LANES {
      prefetch(task_.weights.rowRange(std::max(*coming++, 0), 1).data, width_ * sizeOf(task_.weights.type));
      addRow(sums, task_.weights, word, ofWord);
    });
    storeRow(task_.hiddenGradient, token, sums);
  }

  const kernel::OutputLoss& task_;
  const SoftmaxChunk& softmax_;
  int64_t tokens_, width_;
  float* edges_;          ///< [tiles + 1, tokens]
  float* drawWeights_;    ///< The gradient that one draw of a token stands for.
  int32_t* drawn_;        ///< [tokens, draws]; -1 where the label has all the probability.
  Tensor tileSums_;       ///< Of each tile's weights.
  float* evenOfHidden_;   ///< What smoothing adds to the gradient of every word's weights,
  float evenOfBias_ = 0;  ///< and of its bias.
  float* weightSum_;
};

}  // namespace verso::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
