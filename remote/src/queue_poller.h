// How workers attend to a gRPC completion queue. Few files include this, so
// that gRPC's headers are seldom compiled.
#ifndef TROUPE_REMOTE_SRC_QUEUE_POLLER_H_
#define TROUPE_REMOTE_SRC_QUEUE_POLLER_H_

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <functional>
#include <optional>
#include <utility>

#include "troupe/core/poller.h"
#include "troupe/core/time.h"

namespace troupe::remote_internal {

// What a completion queue gives back: an operation that has ended.
using Tag = std::function<void(bool ok)>;

struct QueueEvent {
  void* tag = nullptr;
  bool ok = false;

  // The tag may destroy its owner, so it runs as a copy.
  void Handle() const { Tag (*static_cast<Tag*>(tag))(ok); }
};

inline gpr_timespec Immediately() { return gpr_inf_past(GPR_CLOCK_MONOTONIC); }

// Ends a thread's wait on a completion queue. Thread-safe.
class QueueBell {
 public:
  explicit QueueBell(grpc::CompletionQueue& queue) : queue_(queue) {}

  void Ring() {
    if (!rung_.exchange(true)) alarm_.Set(&queue_, Immediately(), &heard_);
  }
  bool Owns(const void* tag) const { return tag == &heard_; }

 private:
  grpc::CompletionQueue& queue_;
  grpc::Alarm alarm_;
  std::atomic<bool> rung_ = false;
  Tag heard_ = [this](bool) { rung_ = false; };
};

// Handles the events of a queue whose tags are all Tags.
class QueuePoller : public Poller {
 public:
  // `on_traffic`, if any, is called after each Poll that has found some.
  explicit QueuePoller(grpc::CompletionQueue& queue,
                       std::function<void()> on_traffic = nullptr)
      : queue_(queue), on_traffic_(std::move(on_traffic)), bell_(queue) {}
  virtual ~QueuePoller() = default;

  bool Poll() final;
  void Wait() final;
  void Interrupt() final { bell_.Ring(); }

  // Handles events until the queue has shut down, in place of Poll and Wait.
  void Drain();

  // For a tag that has a frame: starts its stream's next read, perhaps only
  // once the frame's actors have had their turn.
  //
  // gRPC sends a window update as soon as a read finds nothing, unless a write
  // has carried one since the last frame. So reading before the reply costs a
  // second write for each hop, and doubles a round trip.
  void ReadLater(std::function<void()> read);

 private:
  void StartLateRead(bool may_put_off_another);

  grpc::CompletionQueue& queue_;
  const std::function<void()> on_traffic_;
  QueueBell bell_;
  std::optional<QueueEvent> awaited_;  // What Wait has left for Poll.
  Instant last_lull_;
  bool may_put_off_ = false;
  std::function<void()> late_read_;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_QUEUE_POLLER_H_
