#include "core/src/patrol.h"

#include <pthread.h>

#include <ctime>
#include <thread>

#include "core/src/cell.h"
#include "core/src/completion.h"
#include "core/src/dispatcher.h"
#include "core/src/machine.h"

namespace troupe::internal {
namespace {

using std::chrono::milliseconds;

// A worker that uses almost no CPU for this long is blocked.
constexpr milliseconds kSampleInterval(10);
constexpr std::chrono::microseconds kAlmostNoCpu(50);
// When every worker has computed for this long, one more may start.
constexpr milliseconds kLongestMonopoly(250);
constexpr milliseconds kLogAfter(1000);

}  // namespace

bool Patrol::Visit(Dispatcher& dispatcher, Instant now) {
  if (dispatcher.awake_ == 0) return false;
  for (size_t i = 0; i < dispatcher.worker_count(); ++i) {
    if (Completion* ask = dispatcher.worker(i).TakeYoungAsk())
      ask->SetAlarmLate();
  }
  std::vector<std::string> culprits;
  std::unique_lock lock(dispatcher.mutex_);
  if (dispatcher.stopping_) return false;
  int blocked = 0;
  int hogs = 0;
  bool stranded = false;
  for (size_t i = 0; i < dispatcher.worker_count(); ++i) {
    Worker& worker = dispatcher.worker(i);
    if (worker.state_ != Worker::State::kAwake ||
        worker.thread_state_ == nullptr)
      continue;
    worker.patrols_.fetch_add(1, std::memory_order_relaxed);
    Worker::Sighting& seen = worker.seen_;
    const uint64_t turns = worker.turns_.load(std::memory_order_relaxed);
    if (turns != seen.turns) {
      seen = {.turns = turns, .since = now, .sampled = now};
      continue;
    }
    // An idle worker steals at once, but a busy one only takes shared work.
    if (Runnable* work = worker.TakeNext()) dispatcher.QueueOverdue(work);
    if (now - seen.since >= kSampleInterval)
      worker.queue_.GiveHalf(dispatcher.injected_);
    stranded = stranded || worker.HasWork();
    if (worker.thread_state_->cell.load() == nullptr) continue;
    SampleCpu(worker, now);
    blocked += seen.blocked ? 1 : 0;
    hogs += now - seen.since >= kLongestMonopoly ? 1 : 0;
    if (now - seen.since >= kLogAfter && !seen.logged &&
        !dispatcher.shape_.meant_to_block) {
      seen.logged = true;
      culprits.push_back(RunningPath(worker));
    }
  }
  const Dispatcher::Shape& shape = dispatcher.shape_;
  const int useful = dispatcher.crowding_.Limit(
      shape.parallelism,
      {now, Duration(dispatcher.network_time_), dispatcher.awake_},
      OnlineCores(), RunnableThreads);
  const int wanted = std::max(useful + blocked, hogs + 1);
  dispatcher.allowed_ = std::min(wanted, shape.parallelism + shape.spares);
  if (stranded || dispatcher.HasSharedWork() ||
      dispatcher.PollerNeglected(now)) {
    dispatcher.WakeOne();
  }
  lock.unlock();

  for (const std::string& path : culprits) {
    if (path.empty()) continue;
    log_.Write(LogLevel::kWarning, path,
               "has held its thread for over 1s: move blocking calls to "
               "RunBlocking, or pin it to a thread of its own");
  }
  return true;
}

void Patrol::SampleCpu(Worker& worker, Instant now) {
  Worker::Sighting& seen = worker.seen_;
  const bool first = seen.cpu_time == Duration::zero();
  if (!first && now - seen.sampled < kSampleInterval) return;
  clockid_t clock;
  timespec used = {};
  if (pthread_getcpuclockid(worker.thread_.native_handle(), &clock) == 0)
    clock_gettime(clock, &used);
  const Duration cpu_time =
      std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
  seen.blocked = !first && cpu_time - seen.cpu_time < kAlmostNoCpu;
  seen.cpu_time = cpu_time;
  seen.sampled = now;
}

std::string Patrol::RunningPath(Worker& worker) {
  const Cell* cell = worker.thread_state_->cell.load();
  reading_ = cell;
  std::string path;
  if (cell != nullptr && worker.thread_state_->cell.load() == cell)
    path = cell->Path();
  reading_ = nullptr;
  return path;
}

void Patrol::AwaitUnseen(const Cell* cell) const {
  while (reading_.load() == cell) std::this_thread::yield();
}

}  // namespace troupe::internal
