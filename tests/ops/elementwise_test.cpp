#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "graph/row_ops.h"
#include "ops/op_check.h"

namespace verso::test {
namespace {

VERSO_SUITE_ON_EVERY_TARGET(Elementwise);
VERSO_SUITE_ON_EVERY_TARGET(AggregateAll);

constexpr ElementOp kAllOps[] = {
    ElementOp::Identity,        ElementOp::Square,          ElementOp::Abs,        ElementOp::Add, ElementOp::Multiply,
    ElementOp::TimesComplement, ElementOp::TimesDifference, ElementOp::Interpolate};

/// Three inputs on the host and on the device; the second is always float32, so that types are mixed.
struct Inputs {
  std::vector<Matrix> host;
  std::vector<Buffer> device;

  Inputs(Backend& backend, Type type, const std::vector<std::pair<int64_t, int64_t>>& shapes) {
    for (const auto& [rows, cols] : shapes) {
      host.push_back(randomMatrix(rows, cols));
      device.push_back(toDevice(backend, host.back(), device.size() == 1 ? Type::Float32 : type));
    }
  }

  std::array<Tensor, 3> tensors(ElementOp op) const {
    std::array<Tensor, 3> used;
    for (int i = 0; i < rules::arityOf(op); ++i) used[i] = device[i].tensor();
    return used;
  }

  double apply(ElementOp op, int64_t row, int64_t col) const {
    const auto at = [&](size_t i) { return i < host.size() ? host[i](row % host[i].rows, col % host[i].cols) : 0; };
    const double a = at(0);
    const double b = at(1);
    const double c = at(2);
    const double results[] = {a, a * a, std::abs(a), a + b, a * b, a * (1 - b), a * (b - c), a * b + (1 - a) * c};
    return results[static_cast<int>(op)];
  }
};

TEST_P(Elementwise, EveryOpBroadcastsScalesAndAccumulates) {
  for (const ElementOp op : kAllOps) {
    for (const int64_t cols : {1, 17, 1023, 1024, 1025}) {
      SCOPED_TRACE(fmt::format("op {}, {} columns", static_cast<int>(op), cols));
      const Inputs inputs(backend(), type(), {{18, cols}, {1, cols}, {18, 1}});
      Matrix expected = randomMatrix(18, cols + 3);
      const Buffer out = toDevice(backend(), expected, type());
      backend().run(kernel::Elementwise{op, out.tensor().columnRange(2, cols), inputs.tensors(op), 0.5F, true});
      for (int64_t row = 0; row < 18; ++row) {
        for (int64_t col = 0; col < cols; ++col) expected(row, col + 2) += 0.5 * inputs.apply(op, row, col);
      }
      expectClose(toHost(backend(), out.tensor()), expected, toleranceOf(type()));
    }
  }
}

TEST_P(Elementwise, InterpolateHasItsGradients) {
  for (const int64_t cols : {15, 16, 1025}) {
    checkOp(backend(), type(),
            {{randomMatrix(9, cols), randomMatrix(9, cols), randomMatrix(9, cols)},
             [](Graph& graph, Operands& in) {
               return ops::interpolate(graph, in.activation(0), in.activation(1), in.activation(2));
             },
             [](const std::vector<Matrix>& in) {
               Matrix y = in[0];
               for (size_t i = 0; i < y.values.size(); ++i) {
                 y.values[i] = in[0].values[i] * in[1].values[i] + (1 - in[0].values[i]) * in[2].values[i];
               }
               return y;
             }});
  }
}

TEST_P(Elementwise, MeanHasItsGradients) {
  checkOp(backend(), type(),
          {{randomMatrix(9, 17), randomMatrix(9, 17)},
           [](Graph& graph, Operands& in) { return ops::mean(graph, in.activation(0), in.activation(1)); },
           [](const std::vector<Matrix>& in) {
             Matrix y = in[0];
             for (size_t i = 0; i < y.values.size(); ++i) y.values[i] = (y.values[i] + in[1].values[i]) / 2;
             return y;
           }});
}

TEST_P(Elementwise, NarrowingRoundsToNearestEven) {
  const double step = type() == Type::Bfloat16 ? 0x1p-7 : type() == Type::Float16 ? 0x1p-10 : 0x1p-23;
  Matrix values(1, 4);
  values.values = {1 + 0.5 * step, 1 + 0.75 * step, 1 + 1.5 * step, -1 - 0.25 * step};
  const Matrix rounded = toHost(backend(), toDevice(backend(), values, type()).tensor());
  EXPECT_EQ(rounded.values, (std::vector<double>{1, 1 + step, 1 + 2 * step, -1}));
}

template <class Total>
double aggregate(Backend& backend, kernel::AggregateAll task, Total before = 99) {
  const Buffer out(backend, sizeof(Total) == 8 ? Type::Float64 : Type::Float32, 1, 1);
  upload(backend, out.tensor(), std::vector{before});
  task.out = out.tensor();
  backend.run(task);
  return download<Total>(backend, out.tensor())[0];
}

TEST_P(AggregateAll, AppliesTheInitialValueAndScaleOnceAtEverySize) {
  for (const int64_t size : {0, 1, 63, 65, 1024, 1025, 16385, (1 << 20) + 1}) {
    SCOPED_TRACE(size);
    const Inputs inputs(backend(), type(), {{1, size}});
    double squares = 3;
    for (const double value : inputs.host[0].values) squares += value * value;
    const kernel::AggregateAll task{
        .op = ElementOp::Square, .in = inputs.tensors(ElementOp::Square), .initial = 3, .scale = 0.25};
    EXPECT_NEAR(aggregate<float>(backend(), task), 0.25 * squares, 1e-6 * squares);
    EXPECT_EQ(aggregate<double>(backend(), task), 0.25 * squares);
  }
}

TEST_P(AggregateAll, EveryOpAndAggregatorOverBroadcastInputs) {
  const Inputs inputs(backend(), type(), {{37, 1}, {1, 130}, {37, 130}});
  for (const ElementOp op : kAllOps) {
    SCOPED_TRACE(static_cast<int>(op));
    double sum = 0;
    double largest = -INFINITY;
    double smallest = INFINITY;
    for (int64_t row = 0; row < 37; ++row) {
      for (int64_t col = 0; col < (rules::arityOf(op) > 1 ? 130 : 1); ++col) {
        sum += inputs.apply(op, row, col);
        largest = std::max(largest, inputs.apply(op, row, col));
        smallest = std::min(smallest, inputs.apply(op, row, col));
      }
    }
    const auto in = inputs.tensors(op);
    EXPECT_NEAR(aggregate<double>(backend(), {op, Aggregator::Sum, {}, in, 0, 1, true}, 5), sum + 5, 1e-6);
    EXPECT_EQ(aggregate<float>(backend(), {op, Aggregator::Max, {}, in, -INFINITY}), largest);
    EXPECT_EQ(aggregate<float>(backend(), {op, Aggregator::Min, {}, in, INFINITY}), smallest);
    EXPECT_EQ(aggregate<float>(backend(), {op, Aggregator::Max, {}, in, -INFINITY, 1, true}, 50), 50);
  }
}

TEST_P(Elementwise, UnitRowsScalesEachRowByItsOwnNorm) {
  for (const int64_t cols : {1, 37, 16384, 50001}) {
    SCOPED_TRACE(cols);
    Matrix rows = randomMatrix(3, cols);
    for (int64_t col = 0; col < cols; ++col) rows(1, col) *= 64;
    const Buffer in = toDevice(backend(), rows, Type::Float32);
    const Buffer out(backend(), type(), 3, cols);
    backend().run(kernel::UnitRows{out.tensor(), in.tensor(), 1.5F});
    for (int64_t row = 0; row < 3; ++row) {
      double squares = 0;
      for (int64_t col = 0; col < cols; ++col) squares += rows(row, col) * rows(row, col);
      for (int64_t col = 0; col < cols; ++col) rows(row, col) *= 1.5 / std::sqrt(squares);
    }
    expectClose(toHost(backend(), out.tensor()), rows, toleranceOf(type()));
  }
}

TEST_P(AggregateAll, SquaresOfNarrowValuesDoNotOverflow) {
  Matrix large(1, 2000);
  large.values.assign(2000, 32768);
  const Buffer values = toDevice(backend(), large, type());
  EXPECT_EQ(aggregate<float>(backend(), {.op = ElementOp::Square, .in = {values.tensor()}}), 2000 * 0x1p30);
}

}  // namespace
}  // namespace verso::test
