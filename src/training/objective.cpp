#include "training/objective.h"

namespace verso {

void Objective::addPass(Graph& graph, const Model& model, const Batch& slice, uint64_t dropoutKey, const Tensor& loss,
                        const Tensor& lossScale) const {
  const OutputLayer output = model.outputLayer();
  const Expr states = model.predict(graph, slice, dropoutKey).states;
  const Expr losses = ops::crossEntropy(graph, states, output.weights, output.bias, slice.target().tokens,
                                        settings_.labelSmoothing, lossScale);
  ops::addSum(graph, loss, losses);
  graph.backward();
}

}  // namespace verso
