#pragma once

#include <cuda_runtime_api.h>

#include "tensors/kernels.h"

// The host functions that start our kernels. None of them allocates or waits.
namespace verso::gpu {

/// Where kernels go.
struct Queue {
  static constexpr int64_t kScratchBytes = 8 << 20;

  cudaStream_t stream = nullptr;
  int multiprocessors = 0;
  void* scratch = nullptr;  ///< For partial results. Any task may overwrite it.
};

/// Replaces rows of logits with the gradient of their label-smoothed cross-entropy, if that is wanted.
struct CrossEntropy {
  Tensor losses;
  Tensor logits;  ///< Rows are aligned, and padded to a multiple of 8 elements that may be overwritten.
  Tensor labels;
  float smoothing = 0;
  Tensor tokenWeights;  ///< Optional.
  bool wantsGradient = false;
  Tensor gradientScale;  ///< Optional: [1, 1], float64.
};

void run(const Queue& queue, const kernel::Zero& task);
void run(const Queue& queue, const kernel::Elementwise& task);
void run(const Queue& queue, const kernel::AggregateAll& task);
void run(const Queue& queue, const kernel::SumRows& task);
void run(const Queue& queue, const kernel::Activate& task);
void run(const Queue& queue, const kernel::ActivateBackward& task);
void run(const Queue& queue, const kernel::Embed& task);
void run(const Queue& queue, const kernel::EmbedBackward& task);
void run(const Queue& queue, const kernel::ResidualNorm& task);
void run(const Queue& queue, const kernel::ResidualNormBackward& task);
void run(const Queue& queue, const kernel::MixRows& task);
void run(const Queue& queue, const kernel::Cell& task);
void run(const Queue& queue, const kernel::CellBackward& task);
void run(const Queue& queue, const kernel::Scan& task);
void run(const Queue& queue, const kernel::ScanBackward& task);
void run(const Queue& queue, const kernel::AdditiveAttention& task);
void run(const Queue& queue, const kernel::AdditiveQueryBackward& task);
void run(const Queue& queue, const kernel::AdditiveKeyBackward& task);
void run(const Queue& queue, const kernel::Alignment& task);
void run(const Queue& queue, const kernel::AlignmentBackward& task);
void run(const Queue& queue, const kernel::AlignmentLoss& task);
void run(const Queue& queue, const CrossEntropy& task);
void run(const Queue& queue, const kernel::Logits& task);
void run(const Queue& queue, const kernel::MixScores& task);
void run(const Queue& queue, const kernel::PerturbScores& task);
void run(const Queue& queue, const kernel::BestTokens& task);
void run(const Queue& queue, const kernel::DecideUpdate& task);
void run(const Queue& queue, const kernel::Update& task);
void run(const Queue& queue, const kernel::ZeroClosedBlocks& task);
void run(const Queue& queue, const kernel::BlendRows& task);

/// Attention has two implementations. The one on tensor cores takes 16-bit heads up to 128 wide, without keyRows.
bool suitsTensorCores(const kernel::Attention& task);
void runOnTensorCores(const Queue& queue, const kernel::Attention& task);
void runOnTensorCores(const Queue& queue, const kernel::AttentionBackward& task);
void runByRows(const Queue& queue, const kernel::Attention& task);
void runByRows(const Queue& queue, const kernel::AttentionBackward& task);

}  // namespace verso::gpu
