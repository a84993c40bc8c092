// The attention of recurrent decoders. Its hidden layer, a row for each pair of query and key, is never stored.

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensors/cpu/additive_attention.cpp"
#include <hwy/foreach_target.h>

#include "tensors/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace verso::cpu::HWY_NAMESPACE {

/// Range `index` of a list of offsets.
Range rangeIn(const Tensor& offsets, int64_t index) {
  return {offsets.row<int32_t>()[index], offsets.row<int32_t>()[index + 1]};
}

/// hidden = tanh(one side + a row of the other)
HWY_NOINLINE void hiddenLayer(float* hidden, const float* side, const Tensor& other, int64_t row) {
  withElement(other, row, 0, [&](const auto* stored) HWY_ATTR {
    each(other.cols, [=](int32_t i) VERSO_LANES { hidden[i] = rules::tanh(side[i] + static_cast<float>(stored[i])); });
  });
}

/// Rows of scratch memory, the first of which holds the scorer.
struct AttentionScratch {
  float* scorer;
  float* side;  ///< A query or a key.
  float* hidden;
  float* sums;
  float* otherSums;

  AttentionScratch(Workers& workers, int worker, const kernel::AdditiveAttention& task) {
    const int64_t width = std::max(task.keys.cols, task.values.cols);
    Carver scratch(workers.scratch(worker, 5 * Carver::padded(width)));
    for (float** row : {&scorer, &side, &hidden, &sums, &otherSums}) *row = scratch.take(width);
    loadRow(scorer, task.scorer, 0);
  }
};

void additiveAttention(Workers& workers, const kernel::AdditiveAttention& task) {
  const int64_t width = task.keys.cols;
  workers.splitRows(task.queries.rows, width * task.weights.cols, [&](Range rows, int worker) HWY_ATTR {
    const AttentionScratch scratch(workers, worker, task);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Range keys = rangeIn(task.keyOffsets, task.groupOfQuery.row<int32_t>()[row]);
      auto* weights = task.weights.row<float>(row);
      loadRow(scratch.side, task.queries, row);
      for (int64_t j = 0; j < keys.size(); ++j) {
        hiddenLayer(scratch.hidden, scratch.side, task.keys, keys.begin + j);
        weights[j] = dot(scratch.hidden, scratch.scorer, width);
      }
      const float share = 1.0F / exponentiate(weights, keys.size(), largest(weights, keys.size()));
      std::fill(weights + keys.size(), weights + task.weights.cols, 0.0F);
      std::fill_n(scratch.sums, task.values.cols, 0.0F);
      for (int64_t j = 0; j < keys.size(); ++j) addRow(scratch.sums, task.values, keys.begin + j, weights[j] *= share);
      storeRow(task.context, row, scratch.sums);
    }
  });
}

void additiveQueryBackward(Workers& workers, const kernel::AdditiveQueryBackward& task) {
  const kernel::AdditiveAttention& forward = task.forward;
  const int64_t width = forward.keys.cols;
  workers.splitRows(forward.queries.rows, width * forward.weights.cols, [&](Range rows, int worker) HWY_ATTR {
    const AttentionScratch scratch(workers, worker, forward);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Range keys = rangeIn(forward.keyOffsets, forward.groupOfQuery.row<int32_t>()[row]);
      const auto* weights = forward.weights.row<float>(row);
      auto* scores = task.scoreGradient.row<float>(row);
      loadRow(scratch.side, task.contextGradient, row);
      for (int64_t j = 0; j < keys.size(); ++j) {
        loadRow(scratch.hidden, forward.values, keys.begin + j);
        scores[j] = dot(scratch.hidden, scratch.side, forward.values.cols);
        if (task.weightGradient) scores[j] += task.weightGradient.row<float>(row)[j];
      }
      const float mean = dot(weights, scores, keys.size());

      loadRow(scratch.side, forward.queries, row);
      std::fill_n(scratch.sums, width, 0.0F);
      for (int64_t j = 0; j < keys.size(); ++j) {
        const float score = scores[j] = weights[j] * (scores[j] - mean);
        hiddenLayer(scratch.hidden, scratch.side, forward.keys, keys.begin + j);
        each(width,
             [=](int32_t i) VERSO_LANES { scratch.sums[i] += score * (1.0F - scratch.hidden[i] * scratch.hidden[i]); });
      }
      storeEach(task.queryGradient.tensor, row, 0, width, task.queryGradient.accumulate,
                [=](int32_t i) VERSO_LANES { return scratch.sums[i] * scratch.scorer[i]; });
    }
  });
}

void additiveKeyBackward(Workers& workers, const kernel::AdditiveKeyBackward& task) {
  const kernel::AdditiveAttention& forward = task.forward;
  const int64_t width = forward.keys.cols;
  const auto* queryRows = task.queryRows.row<int32_t>();
  workers.splitRows(forward.keys.rows, width, [&](Range rows, int worker) HWY_ATTR {
    const AttentionScratch scratch(workers, worker, forward);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int32_t group = task.groupOfKey.row<int32_t>()[row];
      const int64_t j = row - rangeIn(forward.keyOffsets, group).begin;
      const Range queries = rangeIn(task.queryOffsets, group);
      std::fill_n(scratch.sums, forward.values.cols, 0.0F);
      for (int64_t q = queries.begin; q < queries.end; ++q)
        addRow(scratch.sums, task.contextGradient, queryRows[q], forward.weights.row<float>(queryRows[q])[j]);
      storeRow(task.valueGradient.tensor, row, scratch.sums, task.valueGradient.accumulate);

      loadRow(scratch.side, forward.keys, row);
      std::fill_n(scratch.sums, width, 0.0F);
      std::fill_n(scratch.otherSums, width, 0.0F);
      for (int64_t q = queries.begin; q < queries.end; ++q) {
        const float score = task.scoreGradient.row<float>(queryRows[q])[j];
        hiddenLayer(scratch.hidden, scratch.side, forward.queries, queryRows[q]);
        each(width, [=](int32_t i) VERSO_LANES {
          scratch.sums[i] += score * (1.0F - scratch.hidden[i] * scratch.hidden[i]);
          scratch.otherSums[i] += score * scratch.hidden[i];
        });
      }
      storeEach(task.keyGradient.tensor, row, 0, width, task.keyGradient.accumulate,
                [=](int32_t i) VERSO_LANES { return scratch.sums[i] * scratch.scorer[i]; });
      storeRow(task.scorerTerms, row, scratch.otherSums);
    }
  });
}

}  // namespace verso::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace verso::cpu {
VERSO_DISPATCH(AdditiveAttention, additiveAttention)
VERSO_DISPATCH(AdditiveQueryBackward, additiveQueryBackward)
VERSO_DISPATCH(AdditiveKeyBackward, additiveKeyBackward)
}  // namespace verso::cpu
#endif
