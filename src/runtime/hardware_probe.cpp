#include "runtime/hardware_probe.h"

#include <algorithm>

#include "common/stopwatch.h"
#include "tensors/buffer.h"

namespace verso {

Hardware probeHardware(const Device& device, int ranks) {
  constexpr double kSeconds = 0.1;
  // The shape of a layer in the models that such a device gets.
  const int64_t tokens = device.gpu ? 4096 : 2048;
  const int64_t width = device.gpu ? 512 : 256;
  Backend& backend = device.backend();
  const Buffer input = Buffer::zeros(backend, device.workingType, tokens, width);
  const Buffer weights = Buffer::zeros(backend, device.workingType, width, width);
  const Buffer output(backend, device.workingType, tokens, width);
  const auto secondsOf = [&](int products) {
    const Stopwatch stopwatch;
    backend.beginPass();
    for (int i = 0; i < products; ++i)
      backend.run(kernel::Product{.out = output.tensor(), .a = input.tensor(), .b = weights.tensor()});
    backend.endPass();
    std::byte first{};
    backend.download({&first, 1}, output.tensor().data);
    return stopwatch.seconds() / products;
  };

  secondsOf(1);  // The first product prepares its kernel.
  std::vector<double> seconds;
  for (const Stopwatch all; all.seconds() < kSeconds;) seconds.push_back(secondsOf(device.gpu ? 16 : 2));
  std::ranges::sort(seconds);
  return {2.0 * static_cast<double>(ranks * tokens * width * width) / seconds[seconds.size() / 2],
          backend.availableBytes(), ranks};
}

}  // namespace verso
