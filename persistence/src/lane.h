#ifndef TROUPE_PERSISTENCE_SRC_LANE_H_
#define TROUPE_PERSISTENCE_SRC_LANE_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace troupe::persistence {

// A queue whose jobs are done in batches: all that gathers during one batch is
// the next. Thread-safe.
template <class Job>
class Lane {
 public:
  // `run` gets no jobs after each idle second.
  explicit Lane(std::function<void(std::vector<Job>&)> run)
      : run_(std::move(run)) {}

  // Gives it a thread, which holds `owner`. Without one, Push does the work.
  void Start(std::shared_ptr<void> owner) {
    threaded_ = true;
    thread_ = std::thread([this, owner = std::move(owner)] { Serve(); });
  }

  // Takes the job, unless the lane is closed.
  bool Push(Job& job) {
    std::unique_lock lock(mutex_);
    if (closed_) return false;
    jobs_.push_back(std::move(job));
    if (jobs_.size() > 1) return true;
    wanted_.store(true, std::memory_order_relaxed);
    if (threaded_) {
      lock.unlock();
      arrived_.notify_one();
    } else if (!std::exchange(running_, true)) {
      while (!jobs_.empty()) RunBatch(lock);
      running_ = false;
    }
    return true;
  }

  // Finishes the jobs that it has.
  void Close() {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    if (!threaded_) return;
    arrived_.notify_one();
    thread_.get_id() == std::this_thread::get_id() ? thread_.detach()
                                                   : thread_.join();
  }

 private:
  // Whoever was just answered tends to be back at once, and waking a thread
  // takes about this long.
  static constexpr std::chrono::microseconds kLinger{60};

  void Serve() {
    std::unique_lock lock(mutex_);
    while (!closed_ || !jobs_.empty()) {
      RunBatch(lock);
      if (jobs_.empty()) Linger(lock);
      arrived_.wait_for(lock, std::chrono::seconds(1),
                        [this] { return closed_ || !jobs_.empty(); });
    }
  }

  void RunBatch(std::unique_lock<std::mutex>& lock) {
    batch_.swap(jobs_);
    wanted_.store(false, std::memory_order_relaxed);
    lock.unlock();
    run_(batch_);
    batch_.clear();
    lock.lock();
  }

  void Linger(std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    const auto end = std::chrono::steady_clock::now() + kLinger;
    while (!wanted_.load(std::memory_order_relaxed) &&
           std::chrono::steady_clock::now() < end) {
      std::this_thread::yield();
    }
    lock.lock();
  }

  const std::function<void(std::vector<Job>&)> run_;
  bool threaded_ = false;
  std::thread thread_;
  std::vector<Job> batch_;  // Only for whoever runs it.
  // A hint that `jobs_` is not empty.
  std::atomic<bool> wanted_ = false;

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<Job> jobs_;
  bool running_ = false;
  bool closed_ = false;
};

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_LANE_H_
