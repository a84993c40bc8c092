#include "common/error.h"
#include "graph/ops.h"

namespace verso::ops {

Expr residualNorm(Graph& graph, const Expr& x, const Dropout& dropout, const Expr& residual,
                  const Normalization& norm) {
  const bool normalizes = norm.kind != kernel::Norm::None;
  if (dropout.rate == 0 && !residual && !normalizes) return x;
  require(!residual || (residual.rows == x.rows && residual.cols == x.cols),
          "residualNorm: the residual is [{}, {}], expected [{}, {}]", residual.rows, residual.cols, x.rows, x.cols);
  require(!normalizes || norm.gain.values.cols == x.cols, "residualNorm: the gain is {} wide, expected {}",
          norm.gain.values.cols, x.cols);

  const Expr y = graph.allocate(x.rows, x.cols);
  const bool saves = normalizes && graph.training();
  const Expr normalized = saves ? graph.allocate(x.rows, x.cols) : Expr{};
  const Expr inverseDeviation = saves ? graph.allocate(x.rows, 1, Type::Float32) : Expr{};
  graph.emit([=](auto at) {
    return kernel::ResidualNorm{.norm = norm.kind,
                                .out = at(y),
                                .in = at(x),
                                .dropout = at(dropout),
                                .residual = at(residual),
                                .gain = norm.gain.values,
                                .bias = norm.bias.values,
                                .epsilon = norm.epsilon,
                                .normalized = at(normalized),
                                .inverseDeviation = at(inverseDeviation)};
  });

  graph.onBackward(y, [=, &graph](Expr dy) {
    const GradientSlot dx = graph.gradientOf(x);
    const GradientSlot dResidual = graph.gradientOf(residual);
    graph.emit([=](auto at) {
      return kernel::ResidualNormBackward{.norm = norm.kind,
                                          .outGradient = at(dy),
                                          .dropout = at(dropout),
                                          .gain = norm.gain.values,
                                          .normalized = at(normalized),
                                          .inverseDeviation = at(inverseDeviation),
                                          .inGradient = at(dx),
                                          .residualGradient = at(dResidual),
                                          .gainGradient = at(norm.gain.gradient),
                                          .biasGradient = at(norm.bias.gradient),
                                          .gainLast = norm.gainLast};
    });
  });
  return y;
}

}  // namespace verso::ops
