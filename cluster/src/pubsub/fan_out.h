#ifndef TROUPE_CLUSTER_SRC_PUBSUB_FAN_OUT_H_
#define TROUPE_CLUSTER_SRC_PUBSUB_FAN_OUT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "cluster/src/pubsub/subscriber.h"
#include "troupe/core/mutex.h"
#include "troupe/core/poller.h"

namespace troupe::pubsub {

// Local subscribers that get the same messages.
struct Audience {
  std::vector<std::shared_ptr<Subscriber>> members;  // Never changes.
  std::atomic<uint16_t> delay_us = 0;  // What they last asked of publishers.
};

// Makes the copies for large audiences on a worker, a few hundred at a time,
// and lets the subscribers run in between. Copies are then handled while they
// are still in the cache, and a burst waits as one message for all rather than
// one for each. Thread-safe.
class FanOut final : private Runnable,
                     public std::enable_shared_from_this<FanOut> {
 public:
  explicit FanOut(const ActorSystem& system);

  // Whether the caller is to copy for `members` itself. It then overtakes
  // nothing that it has added.
  bool Bypassed(size_t members) const {
    return members < kLargeAudience && !busy_.load(std::memory_order_acquire);
  }
  // `path` is for a dead letter.
  Receipt Add(std::shared_ptr<Audience> audience, Message message,
              size_t weight, std::string_view path);
  // From now on it finishes in one go.
  void Close() { closed_ = true; }

 private:
  static constexpr size_t kLargeAudience = 8;

  struct Job {
    std::shared_ptr<Audience> audience;
    Message message;
    size_t weight;
  };

  void Run() override;
  // False if there is none, and this object may then be gone.
  bool TakeBatch();
  void ServeMember();

  const std::shared_ptr<ActorSystem> system_;
  std::atomic<bool> closed_ = false;
  // Cleared, with release, only once every copy has been delivered.
  std::atomic<bool> busy_ = false;

  Mutex mutex_;
  std::deque<Job> jobs_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t copies_ ABSL_GUARDED_BY(mutex_) = 0;
  std::shared_ptr<FanOut> posted_ ABSL_GUARDED_BY(mutex_);

  // These belong to Run. A batch has one audience.
  std::vector<Job> batch_;
  size_t next_member_ = 0;
  uint16_t delay_us_ = 0;
};

}  // namespace troupe::pubsub

#endif  // TROUPE_CLUSTER_SRC_PUBSUB_FAN_OUT_H_
