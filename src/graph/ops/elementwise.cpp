#include "common/error.h"
#include "graph/row_ops.h"

namespace verso::ops {
namespace {

/// Adds op(a, b, c) to the gradient of `x`.
void contribute(Graph& graph, const Expr& x, ElementOp op, const Expr& a, const Expr& b, const Expr& c = {}) {
  const GradientSlot dx = graph.gradientOf(x);
  graph.emit([=](auto at) {
    return kernel::Elementwise{.op = op, .out = at(dx.expr), .in = {at(a), at(b), at(c)}, .accumulate = dx.accumulate};
  });
}

}  // namespace

Expr interpolate(Graph& graph, const Expr& gate, const Expr& a, const Expr& b) {
  for (const Expr& input : {a, b}) {
    require(input.rows == gate.rows && input.cols == gate.cols, "interpolate: an input is [{}, {}], expected [{}, {}]",
            input.rows, input.cols, gate.rows, gate.cols);
  }
  const Expr y = graph.allocate(gate.rows, gate.cols);
  graph.emit([=](auto at) { return kernel::Elementwise{ElementOp::Interpolate, at(y), {at(gate), at(a), at(b)}}; });

  graph.onBackward(y, [=, &graph](Expr dy) {
    contribute(graph, gate, ElementOp::TimesDifference, dy, a, b);
    contribute(graph, a, ElementOp::Multiply, dy, gate);
    contribute(graph, b, ElementOp::TimesComplement, dy, gate);
  });
  return y;
}

Expr add(Graph& graph, const Expr& a, const Expr& b) {
  return residualNorm(graph, b, {}, a, {});
}

Expr mean(Graph& graph, const Expr& a, const Expr& b) {
  require(a.rows == b.rows && a.cols == b.cols, "mean: an input is [{}, {}], expected [{}, {}]", b.rows, b.cols, a.rows,
          a.cols);
  const Expr y = graph.allocate(a.rows, a.cols);
  graph.emit([=](auto at) { return kernel::Elementwise{ElementOp::Add, at(y), {at(a), at(b)}, 0.5F}; });

  graph.onBackward(y, [=, &graph](Expr dy) {
    for (const Expr& x : {a, b}) {
      graph.emit([=, dx = graph.gradientOf(x)](auto at) {
        return kernel::Elementwise{ElementOp::Identity, at(dx.expr), {at(dy)}, 0.5F, dx.accumulate};
      });
    }
  });
  return y;
}

Expr multiply(Graph& graph, const Expr& a, const Expr& b) {
  require(a.rows == b.rows && a.cols == b.cols, "multiply: an input is [{}, {}], expected [{}, {}]", b.rows, b.cols,
          a.rows, a.cols);
  const Expr y = graph.allocate(a.rows, a.cols);
  graph.emit([=](auto at) { return kernel::Elementwise{ElementOp::Multiply, at(y), {at(a), at(b)}}; });

  graph.onBackward(y, [=, &graph](Expr dy) {
    contribute(graph, a, ElementOp::Multiply, dy, b);
    contribute(graph, b, ElementOp::Multiply, dy, a);
  });
  return y;
}

Expr activate(Graph& graph, const Expr& x, Activation activation) {
  const Expr y = graph.allocate(x.rows, x.cols);
  graph.emit([=](auto at) { return kernel::Activate{activation, at(y), at(x)}; });

  graph.onBackward(y, [=, &graph](Expr dy) {
    graph.emit([=](auto at) { return kernel::ActivateBackward{activation, at(dy), at(x)}; });
    contribute(graph, x, ElementOp::Identity, dy, {});
  });
  return y;
}

Expr repeat(Graph& graph, const Parameter& vector, int64_t rows) {
  const Expr y = graph.allocate(rows, vector.values.cols);
  graph.emit([=](auto at) { return kernel::Elementwise{.out = at(y), .in = {vector.values}}; });

  graph.onBackward(y, [=, &graph](Expr dy) {
    if (vector.gradient) graph.emit([=](auto at) { return kernel::SumRows{at(vector.gradient), at(dy)}; });
  });
  return y;
}

Expr join(Graph& graph, const std::vector<Expr>& parts) {
  std::vector<int64_t> starts{0};
  for (const Expr& part : parts) {
    require(part.rows == parts[0].rows, "join: a part has {} rows, expected {}", part.rows, parts[0].rows);
    starts.push_back(starts.back() + part.cols);
  }
  const Expr y = graph.allocate(parts.at(0).rows, starts.back());
  for (size_t i = 0; i < parts.size(); ++i) {
    graph.emit([y, part = parts[i], start = starts[i]](auto at) {
      return kernel::Elementwise{.out = at(y).columnRange(start, part.cols), .in = {at(part)}};
    });
  }

  graph.onBackward(y, [=, &graph](Expr dy) {
    for (size_t i = 0; i < parts.size(); ++i) {
      graph.emit([dy, dx = graph.gradientOf(parts[i]), start = starts[i]](auto at) {
        return kernel::Elementwise{
            .out = at(dx.expr), .in = {at(dy).columnRange(start, dx.expr.cols)}, .accumulate = dx.accumulate};
      });
    }
  });
  return y;
}

void store(Graph& graph, const Tensor& destination, const Expr& x) {
  require(x.rows == destination.rows && x.cols >= destination.cols, "store: the input is [{}, {}], expected [{}, {}]",
          x.rows, x.cols, destination.rows, destination.cols);
  graph.emit([=](auto at) {
    return kernel::Elementwise{.out = destination,
                               .in = {at(x).columnRange(x.cols - destination.cols, destination.cols)}};
  });
}

void addSum(Graph& graph, const Tensor& total, const Expr& x) {
  graph.emit([=](auto at) { return kernel::AggregateAll{.out = total, .in = {at(x)}, .accumulate = true}; });
}

}  // namespace verso::ops
