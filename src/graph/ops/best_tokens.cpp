#include "common/error.h"
#include "graph/search_ops.h"

namespace verso::ops {

BestTokens bestTokens(Graph& graph, const Expr& x, const Parameter& weights, const Parameter& bias, int count,
                      const std::vector<int32_t>& banned) {
  require(x.cols == weights.working.cols, "bestTokens: the input is {} wide, expected {}", x.cols,
          weights.working.cols);
  const Expr logits = graph.allocate(x.rows, weights.working.rows, Type::Float32);
  const Expr bannedList = banned.empty() ? Expr{} : graph.indices(banned);
  const BestTokens best{graph.allocate(x.rows, count, Type::Int32), graph.allocate(x.rows, count, Type::Float32)};
  graph.emit([=](auto at) {
    return kernel::Product{.out = at(logits), .a = at(x), .b = weights.working, .bias = bias.values};
  });
  graph.emit([=](auto at) {
    return kernel::BestTokens{at(best.tokens), at(best.logProbabilities), at(logits), at(bannedList)};
  });
  return best;
}

}  // namespace verso::ops
