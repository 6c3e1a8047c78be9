// Who attends to a system's pollers.
#include "troupe/core/poller.h"

#include <gtest/gtest.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <latch>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "core/src/thread_state.h"
#include "troupe/core/internal/guest_poller.h"
#include "troupe/core/system.h"

namespace troupe {
namespace {

// Like a completion queue, a Poll uses up an interruption.
class Source final : public Poller {
 public:
  // For the next Poll to run.
  void Give(std::function<void()> event) {
    std::lock_guard lock(mutex_);
    event_ = std::move(event);
    changed_.notify_all();
  }

  bool IsPolledByAWorker() {
    const auto by_worker = std::make_shared<std::promise<bool>>();
    std::future<bool> answer = by_worker->get_future();
    Give([by_worker] {
      by_worker->set_value(internal::this_thread.worker != nullptr);
    });
    return answer.get();
  }

  bool Poll() override {
    std::lock_guard lock(mutex_);
    interrupted_ = false;
    if (!event_) return false;
    std::exchange(event_, nullptr)();
    return true;
  }
  void Wait() override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return event_ || interrupted_; });
  }
  void Interrupt() override {
    std::lock_guard lock(mutex_);
    interrupted_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> event_;
  bool interrupted_ = false;
};

class PollerTest : public testing::Test {
 protected:
  Source first_;
  Source second_;
  ActorSystem system_;
};

TEST_F(PollerTest, TheWorkersTakeOneGuestAtATime) {
  for (int round = 0; round < 100; ++round) {
    const GuestPoller first(system_, first_);
    const GuestPoller second(system_, second_);
    EXPECT_TRUE(first_.IsPolledByAWorker());
    EXPECT_FALSE(second_.IsPolledByAWorker());
  }
}

TEST_F(PollerTest, AGuestMakesWayForTheSystemsOwn) {
  const GuestPoller guest(system_, first_);
  system_.SetPoller(nullptr);
  EXPECT_TRUE(first_.IsPolledByAWorker());
  system_.SetPoller(&second_);
  EXPECT_TRUE(second_.IsPolledByAWorker());
  EXPECT_FALSE(first_.IsPolledByAWorker());
}

TEST_F(PollerTest, APollMayAddAGuestWhileItsOwnPollerIsRemoved) {
  std::optional<GuestPoller> guest(std::in_place, system_, first_);
  std::optional<GuestPoller> added;
  std::latch polling(1);
  first_.Give([&] {
    polling.count_down();
    // So that the removal has very likely begun.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    added.emplace(system_, second_);
  });
  polling.wait();
  guest.reset();
  EXPECT_TRUE(added.has_value());
}

TEST_F(PollerTest, GuestsAreAttendedToAfterShutdown) {
  const GuestPoller before(system_, first_);
  ASSERT_EQ(system_.Shutdown(), absl::OkStatus());
  const GuestPoller after(system_, second_);
  EXPECT_FALSE(first_.IsPolledByAWorker());
  EXPECT_FALSE(second_.IsPolledByAWorker());
}

TEST_F(PollerTest, AManualSystemGivesItsGuestAThread) {
  const ActorSystem manual({.manual = true});
  const GuestPoller guest(manual, first_);
  EXPECT_FALSE(first_.IsPolledByAWorker());
}

}  // namespace
}  // namespace troupe
