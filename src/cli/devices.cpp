#include "cli/devices.h"

#include <algorithm>
#include <numeric>

#include "common/error.h"
#include "tensors/cpu/cpu_backend.h"
#include "tensors/gpu/devices.h"

namespace verso::cli {
namespace {

constexpr int kMaxThreads = 1024;

/// None if the run is on the CPU.
std::vector<int> chosenGpus(const Config& config) {
  const Values& devices = config.list("devices");
  if (config.integer("cpu-threads") > 0 || (devices.empty() && gpu::deviceCount() == 0)) return {};
  if (devices.empty()) return {0};
  std::vector<int> numbers;
  if (devices == Values{"all"}) {
    numbers.resize(std::max(gpu::deviceCount(), 1));
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }
  const Option number{.names = "devices", .kind = Kind::Count, .traits = kList};
  for (const std::string& text : checkedValues(number, devices, "")) numbers.push_back(std::stoi(text));
  return numbers;
}

std::unique_ptr<Backend> openCpu(const Config& config) {
  const int threads = config.integer("cpu-threads");
  require<UsageError>(threads <= kMaxThreads, "{} is {}, but should be at most {}", config.mention("cpu-threads"),
                      threads, kMaxThreads);
  return cpu::openBackend(threads > 0 ? threads : cpu::coreCount());
}

Type chooseType(const Config& config, const Backend& backend) {
  const Values& precision = config.list("precision");
  require<UsageError>(precision.size() < 2 || precision[1] == "float32",
                      "{}: master weights are always float32; make that the second value, or leave it out",
                      config.mention("precision"));
  if (precision.empty())
    return config.command() == kTrain || config.flag("fp16") ? backend.fastestType() : Type::Float32;

  const Type type = precision[0] == "float32"    ? Type::Float32
                    : precision[0] == "bfloat16" ? Type::Bfloat16
                                                 : Type::Float16;
  // Saved Marian configs spell out float32, and --fp16 is then added on the command line.
  if (type == Type::Float32 && config.flag("fp16") && config.mention("precision") != "--precision")
    return backend.fastestType();
  require<UsageError>(backend.supports(type), "{} is {}, which this hardware ({}) cannot work in; use {}",
                      config.mention("precision"), nameOf(type), backend.describe(), nameOf(backend.fastestType()));
  return type;
}

}  // namespace

std::vector<Device> openDevices(const Config& config) {
  std::vector<Device> devices;
  for (const int number : chosenGpus(config)) devices.push_back({gpu::openDevice(number)});
  if (devices.empty()) devices.push_back({openCpu(config)});
  for (Device& device : devices) device.workingType = chooseType(config, *device.backend);
  return devices;
}

}  // namespace verso::cli
