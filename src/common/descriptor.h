#pragma once

#include <string_view>
#include <utility>

namespace verso {

/// Owns an open file's descriptor. Where a function returns false, errno tells why.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  bool isOpen() const { return number_ >= 0; }
  int number() const { return number_; }

  /// Whether a read would return at once, after waiting up to this long for that; -1 is for ever.
  bool isReadable(int milliseconds) const;
  bool writeAll(std::string_view bytes) const;
  bool close();

 private:
  int number_;
};

}  // namespace verso
