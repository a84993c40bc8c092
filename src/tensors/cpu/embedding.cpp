// Embedding lookup and its gradient, and other sums of listed rows.

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensors/cpu/embedding.cpp"
#include <hwy/foreach_target.h>

#include "tensors/cpu/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace verso::cpu::HWY_NAMESPACE {

void embed(Workers& workers, const kernel::Embed& task) {
  const int64_t width = task.out.cols;
  workers.splitRows(task.out.rows, width, [&](Range tokens, int worker) HWY_ATTR {
    float* values = workers.scratch(worker, width);
    for (int64_t token = tokens.begin; token < tokens.end; ++token) {
      if (task.positionTable) {
        loadRow(values, task.positionTable, task.positions.row<int32_t>()[token]);
      } else {
        std::fill_n(values, width, 0.0F);
      }
      if (const int32_t id = task.ids.row<int32_t>()[token]; id >= 0) addRow(values, task.table, id, task.scale);
      storeRow(task.out, token, values);
    }
  });
}

void embedBackward(Workers& workers, const kernel::EmbedBackward& task) {
  const auto* offsets = task.offsets.row<int32_t>();
  workers.splitRows(task.ids.size(), task.outGradient.cols, [&](Range ids, int /*worker*/) HWY_ATTR {
    for (int64_t i = ids.begin; i < ids.end; ++i) {
      auto* gradient = task.tableGradient.row<float>(task.ids.row<int32_t>()[i]);
      for (int32_t use = offsets[i]; use < offsets[i + 1]; ++use) {
        addRow(gradient, task.outGradient, task.tokens.row<int32_t>()[use], task.scale);
      }
    }
  });
}

void mixRows(Workers& workers, const kernel::MixRows& task) {
  const Tensor& out = task.out.tensor;
  const auto* offsets = task.offsets.row<int32_t>();
  workers.splitRows(out.rows, out.cols, [&](Range rows, int worker) HWY_ATTR {
    float* sums = workers.scratch(worker, out.cols);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      std::fill_n(sums, out.cols, 0.0F);
      for (int32_t term = offsets[row]; term < offsets[row + 1]; ++term)
        addRow(sums, task.in, task.rows.row<int32_t>()[term], task.weights.row<float>()[term]);
      storeRow(out, row, sums, task.out.accumulate);
    }
  });
}

}  // namespace verso::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace verso::cpu {
VERSO_DISPATCH(Embed, embed)
VERSO_DISPATCH(EmbedBackward, embedBackward)
VERSO_DISPATCH(MixRows, mixRows)
}  // namespace verso::cpu
#endif
