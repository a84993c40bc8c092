#include "common/descriptor.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace verso {
namespace {

/// A failure counts as ready, so that the call which follows reports it.
bool isReady(pollfd wanted, int milliseconds) {
  int ready = 0;
  do {
    ready = poll(&wanted, 1, milliseconds);
  } while (ready < 0 && errno == EINTR);
  return ready != 0;
}

}  // namespace

bool Descriptor::isReadable(int milliseconds) const {
  return isReady({number_, POLLIN}, milliseconds);
}

bool Descriptor::writeAll(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(number_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      isReady({number_, POLLOUT}, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool Descriptor::close() {
  return !isOpen() || ::close(std::exchange(number_, -1)) == 0;
}

}  // namespace verso
