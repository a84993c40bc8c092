#include <fmt/core.h>

#include "ops/op_check.h"

namespace verso::test {
namespace {

VERSO_SUITE_ON_EVERY_TARGET(PackedProduct);

void checkPacked(Backend& backend, Type type, Type packedType, int64_t tokens, int64_t inputs, int64_t outputs) {
  SCOPED_TRACE(fmt::format("{} x {} x {} in {}", tokens, inputs, outputs, nameOf(packedType)));
  const Matrix x = randomMatrix(tokens, inputs);
  const Matrix weights = randomMatrix(outputs, inputs);
  const Matrix bias = randomMatrix(1, outputs);
  const Buffer a = toDevice(backend, x, type);
  const Buffer biasBuffer = toDevice(backend, bias, Type::Float32);
  const Buffer memory(backend, Type::Int8, 1, backend.packedBytes(outputs, inputs, packedType));
  for (const WeightOrder order : {WeightOrder::ByOutputs, WeightOrder::ByInputs}) {
    const Buffer b = toDevice(backend, order == WeightOrder::ByOutputs ? weights : transposed(weights), Type::Float32);
    const Buffer out(backend, Type::Float32, tokens, outputs);
    backend.run(kernel::Product{.out = out.tensor(),
                                .a = a.tensor(),
                                .b = Tensor::dense(nullptr, type, outputs, inputs),
                                .bias = biasBuffer.tensor(),
                                .packed = backend.pack(memory.tensor().data, packedType, b.tensor(), order)});
    // Rounding to 254 and 127 steps has a relative deviation of 0.9%.
    expectClose(toHost(backend, out.tensor()), affine(x, weights, &bias), packedType == Type::Int8 ? 4.5e-2 : 1e-6);
  }
}

TEST_P(PackedProduct, SizesAroundEachTile) {
  for (const Type packedType : {type(), Type::Int8}) {
    if (backend().packedBytes(1, 1, packedType) == 0 || (packedType == Type::Int8 && type() != Type::Float32)) continue;
    for (const int64_t tokens : {1, 2, 3, 5, 6, 7, 8, 9, 13, 300})
      checkPacked(backend(), type(), packedType, tokens, 40, 70);
    for (const int64_t width : {1, 2, 3, 15, 16, 17, 33, 63, 64, 65, 129, 1700}) {
      checkPacked(backend(), type(), packedType, 11, width, 200);
      checkPacked(backend(), type(), packedType, 11, 200, width);
    }
  }
}

TEST_P(PackedProduct, Int8TakesRowsAndWeightsThatAreAllEqual) {
  if (backend().packedBytes(1, 1, Type::Int8) == 0 || type() != Type::Float32) GTEST_SKIP();
  Matrix x(2, 20);
  Matrix weights(2, 20);
  for (int64_t i = 0; i < 20; ++i) {
    x(1, i) = -3;
    weights(1, i) = 0.5;
  }
  const Buffer a = toDevice(backend(), x, type());
  const Buffer b = toDevice(backend(), weights, type());
  const Buffer memory(backend(), Type::Int8, 1, backend().packedBytes(2, 20, Type::Int8));
  const Buffer out(backend(), type(), 2, 2);
  const Tensor packed = backend().pack(memory.tensor().data, Type::Int8, b.tensor(), WeightOrder::ByOutputs);
  backend().run(kernel::Product{.out = out.tensor(), .a = a.tensor(), .b = b.tensor(), .packed = packed});
  expectClose(toHost(backend(), out.tensor()), affine(x, weights, nullptr), 1e-6);
}

}  // namespace
}  // namespace verso::test
