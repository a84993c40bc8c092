#pragma once

#include <cstddef>
#include <cstdint>

#include "tensors/functional/rule.h"

namespace verso {

enum class Type : uint8_t { Float32, Bfloat16, Float16, Float64, Int32, Int8 };

VERSO_RULE constexpr int64_t sizeOf(Type type) {
  if (type == Type::Int8) return 1;
  return type == Type::Float64 ? 8 : type == Type::Bfloat16 || type == Type::Float16 ? 2 : 4;
}

constexpr const char* nameOf(Type type) {
  constexpr const char* kNames[] = {"float32", "bfloat16", "float16", "float64", "int32", "int8"};
  return kNames[static_cast<int>(type)];
}

VERSO_RULE constexpr int64_t divideUp(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

VERSO_RULE constexpr int64_t roundUp(int64_t value, int64_t multiple) {
  return divideUp(value, multiple) * multiple;
}

/// Allocations, planned tensors and blocks of parameters start at multiples of this many bytes.
constexpr int64_t kAlignment = 256;

/// A row-major matrix in a back end's memory. It is a view and owns nothing. A default tensor means "absent".
struct Tensor {
  void* data = nullptr;
  Type type = Type::Float32;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = 0;  ///< Elements from one row to the next.

  VERSO_RULE static Tensor dense(void* data, Type type, int64_t rows, int64_t cols) {
    return {data, type, rows, cols, cols};
  }

  VERSO_RULE explicit operator bool() const { return data != nullptr; }
  VERSO_RULE int64_t size() const { return rows * cols; }
  VERSO_RULE bool isDense() const { return stride == cols || rows <= 1; }

  template <class T>
  VERSO_RULE T* row(int64_t index = 0) const {
    return static_cast<T*>(data) + index * stride;
  }

  VERSO_RULE Tensor rowRange(int64_t first, int64_t count) const {
    return {at(first * stride), type, count, cols, stride};
  }
  VERSO_RULE Tensor columnRange(int64_t first, int64_t count) const { return {at(first), type, rows, count, stride}; }

  /// A dense matrix that starts `offset` elements into this one.
  VERSO_RULE Tensor matrixAt(int64_t offset, int64_t height, int64_t width) const {
    return dense(at(offset), type, height, width);
  }

 private:
  VERSO_RULE void* at(int64_t element) const {
    return data != nullptr ? static_cast<std::byte*>(data) + element * sizeOf(type) : nullptr;
  }
};

/// What the rows of a matrix of weights stand for.
enum class WeightOrder : uint8_t { ByOutputs, ByInputs };

inline Tensor outputsOf(const Tensor& weights, WeightOrder order, int64_t first, int64_t count) {
  return order == WeightOrder::ByOutputs ? weights.rowRange(first, count) : weights.columnRange(first, count);
}

}  // namespace verso
