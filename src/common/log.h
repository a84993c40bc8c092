#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

/// Marian's log format: every line goes to stderr and to the log file behind a time stamp.
namespace verso::log {

struct Settings {
  std::string level = "info";
  std::string file;
  std::string validationFile;
  std::string timeZone;
  bool quiet = false;  ///< Mutes all but errors on stderr.
};

void configure(const Settings& settings);

/// Leaves only errors, for the processes of a job other than the first.
void mute();

enum class Kind { Info, Validation, Warning, Error };
void write(Kind kind, std::string_view line);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Kind::Info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void validation(fmt::format_string<Args...> format, Args&&... args) {
  write(Kind::Validation, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Kind::Warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace verso::log
