#ifndef TROUPE_STREAMS_INTERNAL_QUEUE_STATE_H_
#define TROUPE_STREAMS_INTERNAL_QUEUE_STATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "troupe/core/mutex.h"
#include "troupe/streams/internal/pacing_stages.h"
#include "troupe/streams/stage.h"

namespace troupe::streams::internal {

// What the handles of a Queue share with its stage. Promises are set outside
// the lock, because their callbacks may offer again.
class AnyQueueState {
 public:
  AnyQueueState(size_t capacity, Overflow overflow);

  void Close(Ending ending);
  Future<Done> WhenDone();
  uint64_t dropped();

  // For the stage. Attach throws if there has been one.
  void Attach(Waker reader);
  void Detach();

  // For the sources. RemoveSource says whether that was the last, and none has
  // been run.
  void AddSource();
  bool RemoveSource();

 protected:
  // Whether the element is to be pushed, given that `size` are held. If it is
  // to wait there, this takes over `*promise`.
  absl::StatusOr<bool> Admit(size_t size, Promise<bool>* promise)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Gives the offers that fit, now that `size` are held.
  Fifo<Promise<bool>> Release(size_t size)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t capacity_;
  const Overflow overflow_;
  Mutex mutex_;
  uint64_t dropped_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<Ending> ending_ ABSL_GUARDED_BY(mutex_);

 private:
  std::optional<Waker> reader_ ABSL_GUARDED_BY(mutex_);
  size_t sources_ ABSL_GUARDED_BY(mutex_) = 0;
  bool detached_ ABSL_GUARDED_BY(mutex_) = false;
  // For the elements that are held beyond the capacity.
  Fifo<Promise<bool>> waiting_ ABSL_GUARDED_BY(mutex_);
  std::vector<Promise<Done>> watchers_ ABSL_GUARDED_BY(mutex_);
};

template <class T>
class QueueState : public AnyQueueState {
 public:
  using AnyQueueState::AnyQueueState;

  // Moves from `element` only if it gives true.
  absl::StatusOr<bool> Offer(T& element, Promise<bool>* promise) {
    Lock lock(mutex_);
    const absl::StatusOr<bool> admitted = Admit(held_.size(), promise);
    if (admitted.ok() && *admitted)
      dropped_ += PushOrDrop(held_, std::move(element), capacity_, overflow_);
    return admitted;
  }

  void Read(Outlet<T>& out) {
    Fifo<Promise<bool>> released = [&] {
      Lock lock(mutex_);
      if (out.demand() > 0) held_.MoveTo(out, out.demand());
      if (ending_ && (held_.empty() || ending_->abrupt)) out.End(*ending_);
      return Release(held_.size());
    }();
    while (!released.empty()) released.Pop().Set(true);
  }

  // Takes no more, and drops what will never be read.
  void Discard() {
    Detach();
    Fifo<T> unread;
    Lock lock(mutex_);
    held_.MoveTo(unread, kUnlimited);
  }

 private:
  Fifo<T> held_ ABSL_GUARDED_BY(mutex_);
};

// Lives for as long as a handle does.
class QueueProducers {
 public:
  explicit QueueProducers(std::shared_ptr<AnyQueueState> state)
      : state_(std::move(state)) {}
  ~QueueProducers();

 private:
  const std::shared_ptr<AnyQueueState> state_;
};

// Lives for as long as a source does. If none is ever run, the last ends the
// queue.
template <class T>
struct UnreadQueue {
  explicit UnreadQueue(std::shared_ptr<QueueState<T>> state)
      : state(std::move(state)) {
    this->state->AddSource();
  }
  ~UnreadQueue() {
    if (state->RemoveSource()) state->Discard();
  }

  const std::shared_ptr<QueueState<T>> state;
};

template <class T>
class QueueStage final : public Stage<T> {
 public:
  QueueStage(const Context& context,
             const std::shared_ptr<UnreadQueue<T>>& unread)
      : state_(unread->state) {
    state_->Attach(context.waker());
  }
  ~QueueStage() override { state_->Discard(); }

  void Pull(Outlet<T>& out) override { state_->Read(out); }

 private:
  const std::shared_ptr<QueueState<T>> state_;
};

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_QUEUE_STATE_H_
