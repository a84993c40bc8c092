#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "common/arrays/formats.h"

namespace verso {

bool ArrayHeader::hasKnownType() const {
  const bool sized = elementBytes == 1 || elementBytes == 2 || elementBytes == 4 || elementBytes == 8;
  return sized && (kind == 'i' || kind == 'u' || (kind == 'f' && elementBytes > 1));
}

bool ArrayHeader::fitsIn(int64_t availableBytes) const {
  const bool empty = std::find(shape.begin(), shape.end(), 0) != shape.end();
  int64_t room = empty ? std::numeric_limits<int32_t>::max() : availableBytes / elementBytes;
  for (const int64_t size : shape) {
    if (size < 0) return false;
    room /= std::max<int64_t>(size, 1);
  }
  return room > 0;
}

int64_t ArrayHeader::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Marian's reader relies on this very spacing.
std::string ArrayHeader::npyPrefix() const {
  constexpr size_t kFixedBytes = 10;
  std::string fields = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", type(),
                                   fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  fields.append(15 - (kFixedBytes + fields.size()) % 16, ' ').push_back('\n');
  return "\x93NUMPY" + bytesOf<uint8_t>(1, 0) + bytesOf<uint16_t>(fields.size()) + fields;
}

uint32_t ArrayHeader::npyChecksum(const void* data) const {
  const std::string prefix = npyPrefix();
  const uLong ofPrefix = crc32_z(0, reinterpret_cast<const Bytef*>(prefix.data()), prefix.size());
  return bytes() == 0 ? ofPrefix : crc32_z(ofPrefix, static_cast<const Bytef*>(data), bytes());
}

uint32_t ArrayFile::checksum(const std::string& name) const {
  const ArrayHeader described = header(name);
  std::string data(described.bytes(), '\0');
  read(name, data.data(), described.bytes());
  return described.npyChecksum(data.data());
}

}  // namespace verso
