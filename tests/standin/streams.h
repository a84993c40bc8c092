#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

// Streams are queues that run only when the host waits, and then only as far as that wait demands.
namespace verso::standin {

struct Work {
  cudaGraphNodeType type = cudaGraphNodeTypeKernel;
  std::function<void()> run;
  unsigned clusterSize = 1;
  bool startsEarly = false;  ///< In a graph, the edge that leads here is programmatic.
  /// Optional. It runs what this work waits for, and returns false if some of that has not been queued yet.
  std::function<bool()> isReady;
};

struct Graph {
  std::vector<Work> nodes;
};

struct Queue {
  int device = 0;
  std::deque<Work> waiting;
  int64_t finished = 0;
  bool isRunning = false;
};

/// A place in a queue. An event that was never recorded has no queue.
struct Event {
  int device = 0;
  std::shared_ptr<Queue> queue;
  int64_t position = 0;
};

struct Stream {
  std::shared_ptr<Queue> queue;  ///< Events may outlive their stream.
  std::unique_ptr<Graph> capture;
  bool captureFailed = false;
};

/// Every entry point that touches shared state holds this lock.
std::unique_lock<std::recursive_mutex> lockRuntime();

/// The calling thread's device.
int currentDevice();

/// Keeps an error for cudaGetLastError and returns it.
cudaError_t report(cudaError_t error);

/// Queues work, or captures it. The stream must belong to the current device.
cudaError_t submit(cudaStream_t stream, Work work);

// For a caller that holds the lock.

/// Queues work whatever the current device, and returns the place after it.
Event enqueue(Stream& stream, Work work);

/// Runs the work before an event. Returns false if that waits for a call that no thread or process has made yet.
bool tryRunUpTo(const Event& event);

}  // namespace verso::standin
