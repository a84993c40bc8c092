#pragma once

#include "tensors/cpu/team_products.h"
#include "tensors/cpu/workers.h"
#include "tensors/kernels.h"

// The kernels that Highway compiles once per instruction set. Each call goes to the best version.
namespace verso::cpu {

void run(Workers& workers, const kernel::Elementwise& task);
void run(Workers& workers, const kernel::AggregateAll& task);
void run(Workers& workers, const kernel::SumRows& task);
void run(Workers& workers, const kernel::Activate& task);
void run(Workers& workers, const kernel::ActivateBackward& task);
void run(Workers& workers, const kernel::Embed& task);
void run(Workers& workers, const kernel::EmbedBackward& task);
void run(Workers& workers, const kernel::ResidualNorm& task);
void run(Workers& workers, const kernel::ResidualNormBackward& task);
void run(Workers& workers, const kernel::MixRows& task);
void run(Workers& workers, const kernel::Cell& task);
void run(Workers& workers, const kernel::CellBackward& task);
void run(Workers& workers, const kernel::Scan& task);
void run(Workers& workers, const kernel::ScanBackward& task);
void run(Workers& workers, const kernel::AdditiveAttention& task);
void run(Workers& workers, const kernel::AdditiveQueryBackward& task);
void run(Workers& workers, const kernel::AdditiveKeyBackward& task);
void run(Workers& workers, const kernel::Attention& task);
void run(Workers& workers, const kernel::AttentionBackward& task);
void run(Workers& workers, const kernel::Alignment& task);
void run(Workers& workers, const kernel::AlignmentBackward& task);
void run(Workers& workers, const kernel::AlignmentLoss& task);
void run(Workers& workers, TeamProducts& products, const kernel::Logits& task);
void run(Workers& workers, const kernel::MixScores& task);
void run(Workers& workers, const kernel::PerturbScores& task);
void run(Workers& workers, const kernel::BestTokens& task);
void run(Workers& workers, const kernel::Update& task);
void run(Workers& workers, const kernel::ZeroClosedBlocks& task);
void run(Workers& workers, const kernel::BlendRows& task);

void run(Workers& workers, TeamProducts& products, const kernel::OutputLoss& task);
int64_t outputLossScratchBytes(int64_t tokens, int64_t vocabulary, int64_t width, Type type);

}  // namespace verso::cpu

/// Defines `run` for a kernel as a call to the best compiled version of `function`.
#define VERSO_DISPATCH(Kernel, function)                   \
  HWY_EXPORT(function);                                    \
  void run(Workers& workers, const kernel::Kernel& task) { \
    HWY_DYNAMIC_DISPATCH(function)(workers, task);         \
  }
