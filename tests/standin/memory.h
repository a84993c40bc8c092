#pragma once

#include <cstddef>
#include <span>

namespace verso::standin {

/// Fills memory with a pattern that is NaN in every float type.
void poison(std::span<std::byte> memory);

/// Poisoned memory between two ranges that fault when touched. Alignment leaves margins, which are checked for writes.
class GuardedMemory {
 public:
  explicit GuardedMemory(size_t size);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  void setAccessible(bool accessible);
  void checkMargins() const;

 private:
  std::span<std::byte> pages_;
  std::span<std::byte> bytes_;
};

/// Makes one device's memory accessible and locks the memory of the others. -1 locks all of it, as the host sees it.
void exposeDevice(int device);

/// Copies whichever devices are exposed.
void copyBetweenDevices(void* to, const void* from, size_t size);

bool isDeviceMemory(int device, const void* start, size_t size);
bool isPinnedMemory(const void* start, size_t size);

}  // namespace verso::standin
