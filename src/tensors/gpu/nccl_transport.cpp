// NCCL forbids calls on one communicator from two threads at once, an abort among them, and its releases differ in how
// far a communicator may pass between threads. So one thread makes every call, and the others ask it to.

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "common/error.h"
#include "common/log.h"
#include "tensors/gpu/devices.h"
#include "tensors/gpu/nccl_communicators.h"

namespace verso::gpu {
namespace {

constexpr std::chrono::milliseconds kHealthInterval{100};
/// ncclCommAbort may wait for other processes of the machine, and one of them may be the dead one.
constexpr std::chrono::seconds kAbortingLimit{5};

/// The work of NCCL's thread. Between tasks it looks for errors in the background.
class NcclServer {
 public:
  using Task = std::function<void(NcclCommunicators&)>;

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait_for(lock, kHealthInterval, [&] { return task_ || stopping_; });
      if (stopping_) break;
      if (failure_) task_ = nullptr;
      if (!failure_) runNext(lock);
      changed_.notify_all();
    }
    lock.unlock();
    communicators_.abort();
    lock.lock();
    stopped_ = true;
    changed_.notify_all();
  }

  /// Returns when the task is done. It must hold copies of what it uses, since a stuck one is left behind.
  void perform(Task task) {
    std::unique_lock lock(mutex_);
    task_ = std::move(task);
    changed_.notify_all();
    changed_.wait(lock, [&] { return !task_ || failure_; });
    if (!failure_) return;
    lock.unlock();
    stop();
    checkHealth();
  }

  void checkHealth() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

  bool isStopping() const { return stopping_; }

  /// Aborts what is still open. Returns false if the thread is stuck.
  bool stop() {
    std::unique_lock lock(mutex_);
    if (!failure_) failure_ = std::make_exception_ptr(Error("the transfers between GPUs were aborted"));
    if (!stopping_.exchange(true)) deadline_ = std::chrono::steady_clock::now() + kAbortingLimit;
    changed_.notify_all();
    return changed_.wait_until(lock, deadline_, [&] { return stopped_; });
  }

 private:
  // An error in the background is only noted. Aborting here would let a download return with undefined content before
  // anyone has heard of the failure.
  void runNext(std::unique_lock<std::mutex>& lock) {
    const Task task = task_;
    lock.unlock();
    std::exception_ptr error;
    try {
      communicators_.poll("complete a transfer");
      if (task) task(communicators_);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (!failure_) failure_ = error;
    if (task) task_ = nullptr;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Task task_;
  std::exception_ptr failure_;
  std::atomic<bool> stopping_ = false;
  std::chrono::steady_clock::time_point deadline_;
  bool stopped_ = false;
  NcclCommunicators communicators_{stopping_};
};

class NcclTransport final : public Transport {
 public:
  ~NcclTransport() override {
    try {
      if (!server_->isStopping()) server_->perform([](NcclCommunicators& nccl) { nccl.close(); });
    } catch (const std::exception& error) {
      log::warn("{}", error.what());
    }
    server_->stop() ? thread_.join() : thread_.detach();
  }

  void connect(const std::vector<int>& cards, int firstRank, int ranks, const std::string& id) {
    server_->perform([=](NcclCommunicators& nccl) { nccl.connect(cards, firstRank, ranks, id); });
  }

  void launch(const std::vector<Request>& requests) override {
    server_->perform([requests](NcclCommunicators& nccl) { nccl.launch(requests); });
  }

  void checkHealth() override { server_->checkHealth(); }
  void abort() noexcept override { server_->stop(); }

 private:
  std::shared_ptr<NcclServer> server_ = std::make_shared<NcclServer>();
  std::thread thread_{&NcclServer::serve, server_};
};

}  // namespace

std::vector<std::unique_ptr<Collectives>> connectWithNccl(std::span<Backend* const> devices, int firstRank, int ranks,
                                                          const std::string& id) {
  ncclLibrary();  // Once it is loaded, looking it up cannot fail.
  auto transport = std::make_unique<NcclTransport>();
  transport->connect(cardsOf(devices), firstRank, ranks, id);
  return connectThrough(std::move(transport), devices);
}

}  // namespace verso::gpu
