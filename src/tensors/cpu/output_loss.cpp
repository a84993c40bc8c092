// The output layer with its loss and gradients, without ever holding all logits.
//
// Tokens go in chunks, and each worker owns a range of the vocabulary, which it takes in tiles that fit its cache.
// The first sweep leaves e^(logit - the tile's largest) in the working type. Once every tile of a token is known, so
// is its softmax, and the second sweep scales each tile into a gradient and multiplies it out.

#include <algorithm>
#include <cmath>

#include "tensors/functional/losses.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensors/cpu/output_loss.cpp"
#include <hwy/foreach_target.h>

#include "tensors/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace verso::cpu::HWY_NAMESPACE {

using kernel::ProductForm;

// A longer chunk reads the weights and their gradient from memory less often; a shorter one stays in the cache.
constexpr int64_t kChunkTokens = 1024;
constexpr int64_t kTileWords = 256;
constexpr int64_t kLogitRows = 256;         ///< Of a tile at a time, while they are float32.
constexpr int64_t kLogitRowsOfPanels = 12;  ///< Without packing for each call, they can stay in the first-level cache.

class Chunk {
 public:
  static int64_t scratchBytes(int64_t tokens, int64_t vocabulary, Type type) {
    const int64_t tiles = divideUp(vocabulary, kTileWords);
    return (3 * Carver::padded(tiles * tokens) + 4 * Carver::padded(tokens)) * sizeOf(Type::Float32) +
           tiles * tokens * kTileWords * sizeOf(type);
  }

  Chunk(const kernel::OutputLoss& task, int64_t first, int64_t tokens)
      : task_(task),
        first_(first),
        tokens_(tokens),
        tiles_(divideUp(task.weights.rows, kTileWords)),
        hidden_(task.hidden.rowRange(first, tokens)),
        labels_(task.labels.row<int32_t>() + first),
        uniform_(task.smoothing / static_cast<float>(task.weights.rows)),
        scale_(task.gradientScale ? static_cast<float>(*task.gradientScale.row<double>()) : 1.0F) {
    Carver scratch(task.scratch.row<float>());
    shifts_ = scratch.take(tiles_ * tokens);
    exponentialSums_ = scratch.take(tiles_ * tokens);
    logitSums_ = scratch.take(tiles_ * tokens);
    labelLogits_ = scratch.take(tokens);
    normalisers_ = scratch.take(tokens);
    labelProbabilities_ = scratch.take(tokens);
    slopes_ = scratch.take(tokens);
    exponentials_ = scratch.take(0);
  }

  void run(Workers& workers, TeamProducts& products) {
    workers.forEach(tiles_, [&](int64_t tile, int worker) HWY_ATTR {
      exponentiateTile(tile, products.of(worker), workers.scratch(worker, kLogitRows * kTileWords));
    });
    workers.splitRows(tokens_, tiles_ * 16, [&](Range tokens, int /*worker*/) HWY_ATTR {
      for (int64_t token = tokens.begin; token < tokens.end; ++token) finishLoss(token);
    });
    if (!task_.hiddenGradient) return;

    const int64_t width = hidden_.cols;
    const auto partialGradient = [&](int worker) {
      return Tensor::dense(workers.scratch(worker, tokens_ * width), Type::Float32, tokens_, width);
    };
    const int parts = workers.split(tiles_, 1, [&](Range tiles, int worker) HWY_ATTR {
      for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        backpropagateTile(tile, products.of(worker), partialGradient(worker), tile > tiles.begin);
      }
    });
    workers.splitRows(tokens_, width * parts, [&](Range tokens, int /*worker*/) HWY_ATTR {
      for (int64_t token = tokens.begin; token < tokens.end; ++token) {
        auto* total = partialGradient(0).template row<float>(token);
        for (int part = 1; part < parts; ++part) addRow(total, partialGradient(part), token);
        storeRow(task_.hiddenGradient, first_ + token, total);
      }
    });
  }

 private:
  int64_t wordsIn(int64_t tile) const { return std::min(kTileWords, task_.weights.rows - tile * kTileWords); }
  Tensor rowsOf(const Tensor& matrix, int64_t tile) const { return matrix.rowRange(tile * kTileWords, wordsIn(tile)); }
  Tensor columnsOf(const Tensor& row, int64_t tile) const { return row.columnRange(tile * kTileWords, wordsIn(tile)); }

  /// Each tile is a dense matrix of its own, since oneDNN's best kernels take no strides.
  Tensor exponentialsOf(int64_t tile) const {
    const Tensor all = Tensor::dense(exponentials_, hidden_.type, tiles_, tokens_ * kTileWords);
    return Tensor::dense(all.rowRange(tile, 1).data, hidden_.type, tokens_, wordsIn(tile));
  }

  /// The label's column in a tile, or -1.
  int64_t labelIn(int64_t tile, int64_t token) const {
    return labels_[token] / kTileWords == tile ? labels_[token] % kTileWords : -1;
  }

  TokenWeight weightOf(int64_t token) const {
    return task_.tokenWeights ? task_.tokenWeights.row<TokenWeight>()[first_ + token] : TokenWeight{};
  }

  void exponentiateTile(int64_t tile, Products& products, float* scratch) const {
    const int64_t words = wordsIn(tile);
    const Tensor exponentials = exponentialsOf(tile);
    kernel::Product product = products.withPanels({.out = Tensor::dense(scratch, Type::Float32, 0, words),
                                                   .a = hidden_,
                                                   .b = rowsOf(task_.weights, tile),
                                                   .bias = columnsOf(task_.bias, tile),
                                                   .packed = rowsOf(task_.packed, tile)});
    const Tensor& logits = product.out;
    const int64_t step = product.packed ? kLogitRowsOfPanels : kLogitRows;
    for (int64_t first = 0; first < tokens_; first += step) {
      product.out.rows = std::min(step, tokens_ - first);
      product.a = hidden_.rowRange(first, logits.rows);
      products.run(product);
      for (int64_t token = first; token < first + logits.rows; ++token) {
        const float* values = logits.row<float>(token - first);
        if (const int64_t label = labelIn(tile, token); label >= 0) labelLogits_[token] = values[label];
        logitSums_[tile * tokens_ + token] = uniform_ > 0 ? sum(values, words) : 0.0F;
        shifts_[tile * tokens_ + token] = largest(values, words);
      }
      for (int64_t token = first; token < first + logits.rows; ++token) {
        auto* values = logits.row<float>(token - first);
        exponentialSums_[tile * tokens_ + token] = exponentiate(values, words, shifts_[tile * tokens_ + token]);
        if (task_.hiddenGradient) storeRow(exponentials, token, values);
      }
    }
  }

  void finishLoss(int64_t token) const {
    const int64_t end = tiles_ * tokens_;
    float shift = rules::Max::kIdentity;
    for (int64_t at = token; at < end; at += tokens_) shift = std::max(shift, shifts_[at]);
    float total = 0;
    float logitSum = 0;
    for (int64_t at = token; at < end; at += tokens_) {
      total += exponentialSums_[at] * rules::exp(shifts_[at] - shift);
      logitSum += logitSums_[at];
    }
    normalisers_[token] = shift + std::log(total);
    labelProbabilities_[token] = rules::exp(labelLogits_[token] - shift) / total;
    const float crossEntropy =
        normalisers_[token] - (1.0F - task_.smoothing) * labelLogits_[token] - uniform_ * logitSum;
    task_.losses.row<float>()[first_ + token] = weightOf(token).loss(crossEntropy, labelProbabilities_[token]);
    slopes_[token] = scale_ * weightOf(token).slope(labelProbabilities_[token]);
  }

  void backpropagateTile(int64_t tile, Products& products, const Tensor& hiddenGradient, bool accumulate) const {
    const Tensor gradient = exponentialsOf(tile);
    float biasSums[kTileWords] = {};
    float* sums = biasSums;
    for (int64_t token = 0; token < tokens_; ++token) {
      const float toProbability = slopes_[token] * rules::exp(shifts_[tile * tokens_ + token] - normalisers_[token]);
      const float weight = scale_ * weightOf(token).likelihood;
      const float offset = weight * uniform_;
      withElement(gradient, token, 0, [&]<class T>(T* values) HWY_ATTR {
        const int64_t label = labelIn(tile, token);
        if (label >= 0) store(values[label], 0.0F);
        each(gradient.cols, [=](int32_t i) VERSO_LANES {
          const float value = static_cast<float>(values[i]) * toProbability - offset;
          sums[i] += value;
          store(values[i], value);
        });
        if (label < 0) return;
        // The label's gradient is a difference of two numbers near 1, so it is made from the float32 logit.
        const float ofLabel = slopes_[token] * (labelProbabilities_[token] - 1.0F) + weight * task_.smoothing;
        sums[label] += ofLabel;
        store(values[label], ofLabel - offset);
      });
    }
    if (task_.biasGradient) storeRow(columnsOf(task_.biasGradient, tile), 0, biasSums, true);
    products.run({ProductForm::InputGradient, hiddenGradient, gradient, rowsOf(task_.weights, tile), accumulate});
    if (!task_.weightGradient) return;
    products.run({ProductForm::WeightGradient, rowsOf(task_.weightGradient, tile), gradient, hidden_, true});
  }

  const kernel::OutputLoss& task_;
  int64_t first_, tokens_, tiles_;
  Tensor hidden_;
  const int32_t* labels_;
  float uniform_;  ///< The probability that smoothing gives to every word.
  float scale_;
  float *shifts_, *exponentialSums_, *logitSums_;                      ///< [tiles, tokens]
  float *labelLogits_, *normalisers_, *labelProbabilities_, *slopes_;  ///< [tokens]
  void* exponentials_;
};

void outputLoss(Workers& workers, TeamProducts& products, const kernel::OutputLoss& task) {
  for (int64_t first = 0; first < task.hidden.rows; first += kChunkTokens) {
    Chunk(task, first, std::min(kChunkTokens, task.hidden.rows - first)).run(workers, products);
  }
}

}  // namespace verso::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace verso::cpu {
HWY_EXPORT(outputLoss);

void run(Workers& workers, TeamProducts& products, const kernel::OutputLoss& task) {
  HWY_DYNAMIC_DISPATCH(outputLoss)(workers, products, task);
}

int64_t outputLossScratchBytes(int64_t tokens, int64_t vocabulary, Type type) {
  return HWY_NAMESPACE::Chunk::scratchBytes(std::min(tokens, HWY_NAMESPACE::kChunkTokens), vocabulary, type);
}
}  // namespace verso::cpu
#endif
