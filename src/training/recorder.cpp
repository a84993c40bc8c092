#include "training/recorder.h"

#include <cerrno>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "common/error.h"
#include "common/files.h"
#include "common/log.h"
#include "training/tensorboard.h"

namespace verso {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEventPrefix = "events.out.tfevents.";
constexpr std::string_view kEventSuffix = ".verso";

/// Nothing stays in a buffer, so that a kill loses nothing and a reader is never behind.
void append(const std::string& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary | std::ios::app);
  file << bytes;
  file.close();
  const bool written = file.good();
  require(written, "cannot write {}: {}", path, std::strerror(errno));
}

}  // namespace

Recorder::Recorder(const RecordingSettings& settings, const std::string& modelPath, const Progress& progress)
    : historyPath_(settings.history ? historyPathOf(modelPath) : "") {
  unlessFailed([&] {
    const std::vector<Measurement> earlier = rewindHistory(progress);
    if (!earlier.empty()) secondsBefore_ = earlier.back().seconds;
    if (settings.tensorBoard) startEvents(modelPath + ".tensorboard", earlier);
  });
}

std::vector<Measurement> Recorder::rewindHistory(const Progress& progress) {
  if (!fs::is_regular_file(historyPath_)) return {};
  std::vector<Measurement> kept = RunHistory::read(historyPath_).measurements;
  std::erase_if(kept, [&](const Measurement& one) {
    return one.update > (one.isValidation ? progress.lastValidated : progress.updates);
  });
  std::string text;
  for (const Measurement& measurement : kept) text += measurement.toJson();
  if (text.size() != fs::file_size(historyPath_)) replaceFile(historyPath_, text);
  return kept;
}

/// Each start writes the whole history into a new file, which sorts after those that it replaces.
void Recorder::startEvents(const std::string& folder, const std::vector<Measurement>& earlier) {
  fs::create_directories(folder);
  for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
    const std::string name = file.path().filename();
    if (name.starts_with(kEventPrefix) && name.ends_with(kEventSuffix)) fs::remove(file);
  }
  timespec now{};
  std::timespec_get(&now, TIME_UTC);
  eventPath_ = fmt::format("{}/{}{}.{:09}{}", folder, kEventPrefix, now.tv_sec, now.tv_nsec, kEventSuffix);
  std::string bytes = tensorboard::header(earlier.empty() ? now.tv_sec : earlier.front().time);
  for (const Measurement& measurement : earlier) bytes += tensorboard::event(measurement);
  append(eventPath_, bytes);
}

void Recorder::add(Measurement measurement, const Progress& progress) {
  measurement.update = progress.updates;
  measurement.epoch = progress.data.epoch;
  measurement.tokens = progress.labels;
  measurement.seconds = secondsBefore_ + stopwatch_.seconds();
  measurement.time = std::time(nullptr);
  unlessFailed([&] {
    if (!historyPath_.empty()) append(historyPath_, measurement.toJson());
    if (!eventPath_.empty()) append(eventPath_, tensorboard::event(measurement));
  });
}

void Recorder::unlessFailed(const std::function<void()>& write) {
  try {
    if (!hasFailed_) write();
  } catch (const std::runtime_error& failure) {
    hasFailed_ = true;
    log::warn("{}; no more metrics are recorded until the next start", failure.what());
  }
}

}  // namespace verso
