#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

/// Fields in the wire format of Protocol Buffers. A message is its fields, end to end.
namespace verso::protobuf {

enum WireType { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
  return bytes + static_cast<char>(value);
}

template <class Number>
std::string littleEndian(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

inline std::string integerField(uint64_t number, uint64_t value) {
  return varint(number << 3 | kVarint).append(varint(value));
}

/// A text, or a message.
inline std::string sizedField(uint64_t number, std::string_view bytes) {
  return varint(number << 3 | kSized).append(varint(bytes.size())).append(bytes);
}

/// A float or a double.
template <class Number>
std::string fixedField(uint64_t number, Number value) {
  return varint(number << 3 | (sizeof value == 8 ? kFixed64 : kFixed32)).append(littleEndian(value));
}

}  // namespace verso::protobuf
