#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "common/stopwatch.h"

namespace verso {

/// How far some work has come. All of it is ASCII, so that a byte is a column.
struct Status {
  std::string title;
  std::optional<double> fraction;
  std::string timeLeft;              ///< Without it, the time so far is shown.
  std::vector<std::string> details;  ///< A narrow terminal loses the last ones.

  /// In at most `columns`.
  std::string text(size_t columns, double secondsSoFar) const;
};

/// Such as "45s", "3m 20s", "2h 05m" or "3d 4h".
std::string durationText(double seconds);

/// The live line below the log, for as long as this exists. If several do, it is the newest one's. Only a terminal
/// shows it, and a thread of its own draws it, so that `show` costs next to nothing.
class StatusLine {
 public:
  explicit StatusLine(std::string title);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  /// Lines are off until they are allowed, and stay so unless stderr is a terminal.
  static void allow(bool allowed);
  static bool isOn();

  /// Has `print` write to stderr while the line is out of the way.
  static void printAbove(const std::function<void()>& print);

  // From any thread.
  void show(Status status);
  /// For work at an even pace. A `total` of 0 is unknown.
  void count(int64_t done, int64_t total, std::string_view unit);

 private:
  static void draw();

  Status status_;
  Stopwatch stopwatch_;
  std::jthread thread_;
};

}  // namespace verso
