#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "common/error.h"

// Values as bytes, for other processes of the same build or for a cache. Plain values go as they lie in memory; lists
// go with their length; a struct with a static `visitFields(self, visit)` goes field by field.
namespace verso::bytes {

template <class T>
constexpr bool kIsPlain = std::is_trivially_copyable_v<T>;

template <class T>
concept List = requires(T list) {
  list.resize(0);
};

template <class T>
void append(std::string& out, const T& value) {
  if constexpr (kIsPlain<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (!List<T>) {
    T::visitFields(value, [&](const auto&... fields) { (append(out, fields), ...); });
  } else {
    append(out, uint64_t{value.size()});
    if constexpr (kIsPlain<typename T::value_type>) {
      if (!value.empty()) out.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
    } else {
      for (const auto& item : value) append(out, item);
    }
  }
}

inline void takeRaw(std::string_view& in, void* to, size_t size) {
  require(size <= in.size(), "packed data ends too soon");
  if (size > 0) std::memcpy(to, in.data(), size);
  in.remove_prefix(size);
}

template <class T>
void take(std::string_view& in, T& value) {
  if constexpr (kIsPlain<T>) {
    takeRaw(in, &value, sizeof value);
  } else if constexpr (!List<T>) {
    T::visitFields(value, [&](auto&... fields) { (take(in, fields), ...); });
  } else {
    uint64_t size = 0;
    take(in, size);
    require(size <= in.size(), "packed data ends too soon");
    value.resize(size);
    if constexpr (kIsPlain<typename T::value_type>) {
      takeRaw(in, value.data(), size * sizeof value[0]);
    } else {
      for (auto& item : value) take(in, item);
    }
  }
}

template <class T>
std::string pack(const T& value) {
  std::string out;
  append(out, value);
  return out;
}

template <class T>
T unpack(std::string_view in) {
  T value{};
  take(in, value);
  return value;
}

}  // namespace verso::bytes
