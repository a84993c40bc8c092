#include "common/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <memory>

#include "common/error.h"
#include "common/status_line.h"

namespace verso::log {
namespace {

spdlog::sink_ptr appendTo(const std::string& path) {
  try {
    return std::make_shared<spdlog::sinks::basic_file_sink_mt>(path);
  } catch (const spdlog::spdlog_ex& failure) {
    throw Error("cannot write the log: {}", failure.what());
  }
}

struct Loggers {
  spdlog::logger general{"general"};
  spdlog::logger validation{"valid"};

  explicit Loggers(const Settings& settings) {
    const auto console = std::make_shared<spdlog::sinks::stderr_sink_mt>();
    if (settings.quiet) console->set_level(spdlog::level::critical);
    general.sinks().push_back(console);
    if (!settings.file.empty()) general.sinks().push_back(appendTo(settings.file));
    validation.sinks() = general.sinks();
    if (!settings.validationFile.empty()) validation.sinks().push_back(appendTo(settings.validationFile));

    for (spdlog::logger* logger : {&general, &validation}) {
      logger->set_pattern("[%Y-%m-%d %T] %v");
      // The reason for a failure is printed even under `off`.
      logger->set_level(std::min(spdlog::level::from_str(settings.level), spdlog::level::critical));
      logger->flush_on(spdlog::level::trace);
    }
  }
};

std::unique_ptr<Loggers>& loggers() {
  static auto current = std::make_unique<Loggers>(Settings{});
  return current;
}

void writeToSinks(Kind kind, std::string_view line) {
  switch (kind) {
    case Kind::Info:
      return loggers()->general.info("{}", line);
    case Kind::Validation:
      return loggers()->validation.info("[valid] {}", line);
    case Kind::Warning:
      return loggers()->general.warn("[warn] {}", line);
    case Kind::Error:
      return loggers()->general.critical("Error: {}", line);
  }
}

}  // namespace

void configure(const Settings& settings) {
  if (!settings.timeZone.empty()) {
    setenv("TZ", settings.timeZone.c_str(), 1);
    tzset();
  }
  loggers() = std::make_unique<Loggers>(settings);
  StatusLine::allow(!settings.quiet && loggers()->general.should_log(spdlog::level::info));
}

void mute() {
  StatusLine::allow(false);
  for (spdlog::logger* logger : {&loggers()->general, &loggers()->validation})
    logger->set_level(spdlog::level::critical);
}

void write(Kind kind, std::string_view line) {
  if (kind == Kind::Error) StatusLine::allow(false);  // The process may end without unwinding.
  StatusLine::printAbove([&] { writeToSinks(kind, line); });
}

}  // namespace verso::log
