#include "common/signals.h"

#include <csignal>

namespace verso::signals {
namespace {

std::atomic<int> number = 0;
std::atomic<bool> raised = false;

}  // namespace

void startCatching() {
  std::signal(SIGTERM, note);
  std::signal(SIGUSR1, note);  // The one that mpirun passes on without killing its ranks a second later.
  std::signal(SIGINT, [](int signal) {
    note(signal);
    std::signal(SIGINT, SIG_DFL);
  });
}

void note(int signal) {
  number = signal;
  raised = true;
}

int caught() {
  return number;
}

const std::atomic<bool>& interrupted() {
  return raised;
}

}  // namespace verso::signals
