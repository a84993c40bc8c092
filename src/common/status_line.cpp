#include "common/status_line.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "common/text.h"

namespace verso {
namespace {

constexpr std::chrono::milliseconds kPeriod{200};
/// Work that ends sooner is never shown.
constexpr double kBriefSeconds = 0.3;
constexpr size_t kLeastBar = 10;
constexpr size_t kMostBar = 30;
/// To the end of the screen, since a line becomes several when its window is made narrower.
constexpr const char* kErase = "\033[J";

struct Terminal {
  std::atomic<bool> isOn = false;
  std::mutex mutex;
  std::vector<const StatusLine*> lines;
  bool isDrawn = false;

  void erase() {
    if (isDrawn) std::fprintf(stderr, "\r%s", kErase);
    isDrawn = false;
  }
};

Terminal& terminal() {
  static Terminal one;
  return one;
}

size_t terminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// A job in the background must not draw over the shell's prompt.
bool isInBackground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground >= 0 && foreground != getpgrp();
}

}  // namespace

std::string durationText(double seconds) {
  const int64_t whole = std::llround(std::clamp(seconds, 0.0, 1e12));
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d {}h", withCommas(whole / 86400), whole / 3600 % 24);
}

std::string Status::text(size_t columns, double secondsSoFar) const {
  const double done = std::clamp(fraction.value_or(0), 0.0, 1.0);
  std::string rest = fraction ? fmt::format(" {}%", static_cast<int>(100 * done)) : "";
  std::vector<std::string> fields{timeLeft.empty() ? durationText(secondsSoFar) + " so far" : timeLeft};
  fields.insert(fields.end(), details.begin(), details.end());
  for (const std::string& field : fields) {
    if (title.size() + rest.size() + 3 + field.size() > columns) break;
    rest += " | " + field;
  }
  std::string bar;
  if (const size_t used = title.size() + rest.size() + 3; fraction && used + kLeastBar <= columns) {
    const size_t cells = std::min(columns - used, kMostBar) / 5 * 5;  // In steps, so that it seldom jumps.
    bar = fmt::format(" [{:.<{}}]", std::string(std::lround(done * static_cast<double>(cells)), '#'), cells);
  }
  return (title + bar + rest).substr(0, columns);
}

void StatusLine::allow(bool allowed) {
  const char* type = std::getenv("TERM");
  terminal().isOn = allowed && isatty(STDERR_FILENO) != 0 && type != nullptr && std::string_view(type) != "dumb";
}

bool StatusLine::isOn() {
  return terminal().isOn;
}

StatusLine::StatusLine(std::string title) : status_{std::move(title)} {
  if (!isOn()) return;
  const std::lock_guard lock(terminal().mutex);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock held(terminal().mutex);
    while (!never.wait_for(held, stop, kPeriod, [&] { return stop.stop_requested(); })) {
      if (terminal().lines.front() == this) draw();
    }
  });
  terminal().lines.push_back(this);
}

StatusLine::~StatusLine() {
  if (!thread_.joinable()) return;
  thread_ = {};
  const std::lock_guard lock(terminal().mutex);
  std::erase(terminal().lines, this);
  if (terminal().lines.empty()) terminal().erase();
}

/// The cursor rests in a margin at the start of the line, where an echoed ^C does no harm. The last column stays free,
/// since some terminals wrap on it.
void StatusLine::draw() {
  const std::vector<const StatusLine*>& lines = terminal().lines;
  const auto newest = std::find_if(lines.rbegin(), lines.rend(),
                                   [](const StatusLine* one) { return one->stopwatch_.seconds() > kBriefSeconds; });
  if (!isOn() || newest == lines.rend() || isInBackground()) return;
  const StatusLine& line = **newest;
  const std::string text = line.status_.text(std::max<size_t>(terminalColumns(), 4) - 3, line.stopwatch_.seconds());
  std::fputs(fmt::format("\r  {}{}\r", text, kErase).c_str(), stderr);
  terminal().isDrawn = true;
}

void StatusLine::printAbove(const std::function<void()>& print) {
  const std::lock_guard lock(terminal().mutex);
  const bool wasDrawn = terminal().isDrawn;
  if (wasDrawn && !isInBackground()) terminal().erase();
  print();
  if (wasDrawn) draw();
}

void StatusLine::show(Status status) {
  const std::lock_guard lock(terminal().mutex);
  status_ = std::move(status);
}

void StatusLine::count(int64_t done, int64_t total, std::string_view unit) {
  if (!isOn() || done <= 0) return;
  const double speed = static_cast<double>(done) / stopwatch_.seconds();
  const std::lock_guard lock(terminal().mutex);
  status_.details = {
      fmt::format("{} {}/s", speed < 10 ? fmt::format("{:.1f}", speed) : withCommas(std::llround(speed)), unit),
      fmt::format("{}{} {}", withCommas(done), total > 0 ? " of " + withCommas(total) : "", unit)};
  if (total == 0) return;
  status_.fraction = static_cast<double>(done) / static_cast<double>(total);
  status_.timeLeft = durationText(static_cast<double>(total - done) / speed) + " left";
}

}  // namespace verso
