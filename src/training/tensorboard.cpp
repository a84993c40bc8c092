#include "training/tensorboard.h"

#include <boost/crc.hpp>

#include "common/protobuf.h"

namespace verso::tensorboard {
namespace {

using namespace protobuf;

// Field numbers in TensorFlow's event.proto and summary.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum ValueField { kTag = 1, kSimpleValue = 2 };
constexpr int kSummaryValue = 1;
constexpr int kSessionStatus = 1;
constexpr int kSessionStart = 1;

/// Followed by its CRC-32C, which TFRecord rotates and offsets.
std::string withChecksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return bytes + littleEndian<uint32_t>(std::rotr<uint32_t>(crc.checksum(), 15) + 0xA282EAD8);
}

std::string record(int64_t time, const std::string& fields) {
  const std::string event = fixedField(kWallTime, static_cast<double>(time)) + fields;
  return withChecksum(littleEndian<uint64_t>(event.size())) + withChecksum(event);
}

}  // namespace

std::string header(int64_t time) {
  return record(time, sizedField(kFileVersion, "brain.Event:2")) +
         record(time, sizedField(kSessionLog, integerField(kSessionStatus, kSessionStart)));
}

std::string event(const Measurement& measurement) {
  std::string summary;
  for (const auto& [name, value] : measurement.values) {
    summary += sizedField(kSummaryValue, sizedField(kTag, measurement.kind() + ("/" + name)) +
                                             fixedField(kSimpleValue, static_cast<float>(value)));
  }
  return record(measurement.time, integerField(kStep, measurement.update) + sizedField(kSummary, summary));
}

}  // namespace verso::tensorboard
