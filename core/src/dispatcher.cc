#include "core/src/dispatcher.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

#include "core/src/runtime.h"

namespace troupe::internal {
namespace {

// Busy workers poll more often than this, unless their handlers are slow.
constexpr std::chrono::microseconds kLongestPollGap(500);

}  // namespace

Dispatcher::Dispatcher(Runtime& runtime, Shape shape)
    : runtime_(runtime),
      shape_(shape),
      workers_(shape.parallelism + shape.spares),
      allowed_(shape.parallelism) {}

void Dispatcher::AddTallies(Tally::Totals& totals) {
  std::lock_guard lock(mutex_);
  std::ranges::transform(totals, earlier_, totals.begin(), std::plus());
  for (size_t i = 0; i < worker_count(); ++i) {
    if (const ThreadState* thread = worker(i).thread_state_)
      thread->tally.AddTo(totals);
  }
}

void Dispatcher::Inject(Runnable* work) {
  std::unique_lock lock(mutex_);
  if (stopping_) {
    lock.unlock();
    const AmbientScope no_context(nullptr);
    return work->Run();
  }
  injected_.Push(work, false);
  // With the fence in EndSearch: that searcher sees the work, or we see it
  // gone.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  WakeOne();
}

void Dispatcher::WakeOne() {
  if (searching_ > 0 || awake_ >= allowed_ || stopping_) return;
  if (!sleepers_.empty()) {
    Worker* worker = sleepers_.back();
    sleepers_.pop_back();
    MarkAwake(*worker);
    worker->wake_.notify_one();
  } else if (sleeper_in_poller_ != nullptr) {
    MarkAwake(*std::exchange(sleeper_in_poller_, nullptr));
    poller_.load()->Interrupt();
  } else if (Worker* worker = StartThread()) {
    MarkAwake(*worker);
  }
}

Worker* Dispatcher::StartThread() {
  size_t index = 0;
  while (index < worker_count() &&
         worker(index).state_ != Worker::State::kAbsent)
    ++index;
  if (index == workers_.size()) return nullptr;
  if (index == worker_count()) {
    workers_[index] = std::make_unique<Worker>(*this);
    worker_count_.store(index + 1, std::memory_order_release);
  }
  Worker& absent = worker(index);
  if (absent.thread_.joinable()) absent.thread_.join();
  absent.thread_ = std::thread([&absent] { absent.Main(); });
  return &absent;
}

void Dispatcher::MarkAwake(Worker& worker) {
  worker.state_ = Worker::State::kAwake;
  worker.searching_ = true;
  worker.seen_ = {.turns = ~uint64_t{0}};
  ++searching_;
  ++awake_;
  runtime_.timers().StartPatrol();
}

void Dispatcher::Enrol(Worker& worker) {
  std::lock_guard lock(mutex_);
  worker.thread_state_ = &this_thread;
}

bool Dispatcher::BeginSearch(Worker& worker) {
  if (!std::exchange(worker.searching_, true)) ++searching_;
  return 2 * (searching_ - 1) < shape_.parallelism;
}

void Dispatcher::EndSearch(Worker& worker) {
  worker.searching_ = false;
  if (--searching_ > 0) return;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (HasSharedWork() || worker.queue_.size() > 1) OfferWork();
}

bool Dispatcher::Sleep(Worker& worker) {
  std::unique_lock lock(mutex_);
  if (!Overstaffed() || stopping_) {
    if (HasSharedWork() || worker.HasWork() || !worker.searching_) return true;
  }
  while (Runnable* work = worker.TakeQueued()) injected_.Push(work, false);
  if (std::exchange(worker.searching_, false)) --searching_;
  --awake_;
  worker.state_ = Worker::State::kAsleep;
  if (SleepInPoller(worker, lock)) return true;

  sleepers_.push_back(&worker);
  const auto awake = [&] { return worker.state_ == Worker::State::kAwake; };
  const auto roused = [&] { return awake() || stopping_; };
  do {
    worker.wake_.wait_for(lock, shape_.idle_lifetime, roused);
  } while (!roused() && keeps_threads_);
  if (awake()) return true;
  std::erase(sleepers_, &worker);
  worker.state_ = Worker::State::kAbsent;
  worker.thread_state_ = nullptr;
  this_thread.tally.AddTo(earlier_);
  return false;
}

bool Dispatcher::SleepInPoller(Worker& worker,
                               std::unique_lock<std::mutex>& lock) {
  if (!has_poller() ||
      (awake_ > 0 && !PollerNeglected(std::chrono::steady_clock::now())) ||
      in_poller_.exchange(true, std::memory_order_acquire)) {
    return false;
  }
  Poller* poller = poller_;
  sleeper_in_poller_ = &worker;
  lock.unlock();
  poller->Wait();
  lock.lock();
  in_poller_.store(false, std::memory_order_release);
  if (sleeper_in_poller_ == &worker) {
    sleeper_in_poller_ = nullptr;
    MarkAwake(worker);
  }
  return true;
}

bool Dispatcher::PollerNeglected(Instant now) const {
  return has_poller() && !in_poller_.load(std::memory_order_relaxed) &&
         now - last_poll() > kLongestPollGap;
}

bool Dispatcher::Poll(Instant now) {
  if (!has_poller() || in_poller_.load(std::memory_order_relaxed) ||
      in_poller_.exchange(true)) {
    return false;
  }
  last_poll_.store(now, std::memory_order_relaxed);
  Poller* poller = poller_;
  const bool any = poller != nullptr && poller->Poll();
  if (any) CountNetworkTime(std::chrono::steady_clock::now() - now);
  in_poller_.store(false, std::memory_order_release);
  return any;
}

void Dispatcher::SetPoller(Poller* poller) {
  {
    std::lock_guard lock(mutex_);
    if (sleeper_in_poller_ != nullptr) {
      MarkAwake(*std::exchange(sleeper_in_poller_, nullptr));
      poller_.load()->Interrupt();
    }
    poller_ = poller;
    if (poller != nullptr) return WakeOne();
  }
  // Whoever enters from now on finds no poller.
  while (in_poller_.load()) std::this_thread::yield();
}

bool Dispatcher::AtRest() {
  std::lock_guard lock(mutex_);
  return awake_ == paused_;
}

void Dispatcher::WaitOutPause() {
  // It looks again once it is not counted, as a new pause may have counted it.
  while (runtime_.paused()) {
    ++paused_;
    runtime_.paused().wait(true);
    --paused_;
  }
}

bool Dispatcher::RunOne() {
  const AmbientScope no_context(nullptr);
  Runnable* work = overdue_.Pop();
  if (work == nullptr) work = injected_.Pop();
  if (work == nullptr) return false;
  Tally::Totals before = {};
  this_thread.tally.AddTo(before);
  work->Run();
  std::lock_guard lock(mutex_);
  this_thread.tally.AddTo(earlier_, before);
  return true;
}

void Dispatcher::Stop() {
  SetPoller(nullptr);
  {
    std::lock_guard lock(mutex_);
    stopping_ = true;
    for (Worker* sleeper : sleepers_) sleeper->wake_.notify_one();
  }
  for (size_t i = 0; i < worker_count(); ++i) {
    if (worker(i).thread_.joinable()) worker(i).thread_.join();
  }
  while (RunOne()) {
  }
}

}  // namespace troupe::internal
