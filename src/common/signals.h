#pragma once

#include <atomic>

/// SIGTERM, SIGUSR1 and Ctrl-C as a request to save and stop.
namespace verso::signals {

/// A second Ctrl-C ends the process at once; SIGTERM may come many times from a scheduler.
void startCatching();

/// For a signal that another process of the job has caught.
void note(int signal);

/// Its number, or 0.
int caught();
const std::atomic<bool>& interrupted();

}  // namespace verso::signals
