// A ZIP archive of stored members, with ZIP64's fields only where a number needs them, since Marian cannot read those.
// libzip would write through a temporary file of its own, which a killed run would leave behind under a new name each
// time.

#include <algorithm>

#include "common/arrays/formats.h"

namespace verso {
namespace {

/// A field at its highest value says that the real one is among ZIP64's.
constexpr int64_t kMax16 = 0xFFFF;
constexpr int64_t kMax32 = 0xFFFFFFFF;
constexpr int kPlainVersion = 20;
constexpr int kZip64Version = 45;
constexpr int kFirstDate = 0x21;  ///< 1 January 1980, so that equal models make equal files.

struct Entry {
  std::string name;
  uint32_t checksum;
  int64_t size;
  int64_t offset;
};

std::string zip64Field(const Entry& entry, bool withOffset) {
  std::string numbers = entry.size >= kMax32 ? bytesOf<uint64_t>(entry.size, entry.size) : "";
  if (withOffset && entry.offset >= kMax32) numbers += bytesOf<uint64_t>(entry.offset);
  return numbers.empty() ? "" : bytesOf<uint16_t>(1, numbers.size()) + numbers;
}

/// The part that a member's own header shares with its entry in the directory.
std::string description(const Entry& entry, const std::string& extra) {
  const int version = std::max(entry.size, entry.offset) >= kMax32 ? kZip64Version : kPlainVersion;
  const int64_t size = std::min(entry.size, kMax32);
  return bytesOf<uint16_t>(version, /*flags*/ 0, /*compression*/ 0, /*time*/ 0, kFirstDate) +
         bytesOf<uint32_t>(entry.checksum, size, size) + bytesOf<uint16_t>(entry.name.size(), extra.size());
}

std::string memberHeader(const Entry& entry) {
  const std::string extra = zip64Field(entry, false);
  return "PK\3\4" + description(entry, extra) + entry.name + extra;
}

std::string directoryEntry(const Entry& entry) {
  const std::string extra = zip64Field(entry, true);
  return "PK\1\2" + bytesOf<uint16_t>(kZip64Version) + description(entry, extra) +
         bytesOf<uint16_t>(/*comment*/ 0, /*disk*/ 0, /*attributes*/ 0) +
         bytesOf<uint32_t>(/*attributes*/ 0, std::min(entry.offset, kMax32)) + entry.name + extra;
}

std::string directoryEnd(int64_t entries, int64_t size, int64_t offset) {
  std::string end;
  if (entries >= kMax16 || std::max(size, offset) >= kMax32) {
    end = "PK\6\6" + bytesOf<uint64_t>(/*bytes that follow*/ 44) + bytesOf<uint16_t>(kZip64Version, kZip64Version) +
          bytesOf<uint32_t>(/*disks*/ 0, 0) + bytesOf<uint64_t>(entries, entries, size, offset);
    end += "PK\6\7" + bytesOf<uint32_t>(/*disk*/ 0) + bytesOf<uint64_t>(offset + size) + bytesOf<uint32_t>(/*disks*/ 1);
  }
  return end + "PK\5\6" + bytesOf<uint16_t>(/*disks*/ 0, 0, std::min(entries, kMax16), std::min(entries, kMax16)) +
         bytesOf<uint32_t>(std::min(size, kMax32), std::min(offset, kMax32)) + bytesOf<uint16_t>(/*comment*/ 0);
}

}  // namespace

void writeNpz(OutputFile& file, const PendingArrays& arrays) {
  std::string directory;
  for (const auto& [name, array] : arrays) {
    const ArrayHeader& header = array->header;
    const std::shared_ptr<const void> data = array->data();
    const std::string prefix = header.npyPrefix();
    const Entry entry{name + ".npy", header.npyChecksum(data.get()), std::ssize(prefix) + header.bytes(), file.size()};
    file.append(memberHeader(entry) + prefix);
    file.append(data.get(), header.bytes());
    directory += directoryEntry(entry);
  }
  file.append(directory + directoryEnd(std::ssize(arrays), std::ssize(directory), file.size()));
}

}  // namespace verso
