// Sources that are fed from outside the stream.
#ifndef TROUPE_STREAMS_QUEUE_H_
#define TROUPE_STREAMS_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "troupe/streams/internal/queue_state.h"
#include "troupe/streams/source.h"

namespace troupe::streams {

// Takes elements from any threads and actors, for one run of `source()`. Copies
// are the same queue. If the last goes before Complete or Fail, the stream
// fails with Cancelled.
template <class T>
class Queue {
 public:
  // Throws StreamError if `capacity` is 0.
  explicit Queue(size_t capacity, Overflow overflow = Overflow::kBackpressure)
      : state_(std::make_shared<internal::QueueState<T>>(capacity, overflow)),
        producers_(std::make_shared<internal::QueueProducers>(state_)) {}

  // If every source given so far goes without being started, the queue ends as
  // if its stream had.
  Source<T> source() const {
    return MakeSource<internal::QueueStage<T>>(
        std::make_shared<internal::UnreadQueue<T>>(state_));
  }

  // Gives true once the element is in the queue, or false if kDropNew dropped
  // it. With kBackpressure it waits for room, and so may 65,536 others. It
  // fails if the queue has been closed, or its stream has ended.
  Future<bool> Offer(T element) const {
    Promise<bool> promise;
    Future<bool> result = promise.GetFuture();
    const absl::StatusOr<bool> taken = state_->Offer(element, &promise);
    promise.Set(taken);  // It is empty if the offer waits.
    return result;
  }

  // The same at once. Where Offer would wait, it gives false and leaves
  // `element` as it is.
  absl::StatusOr<bool> TryOffer(T&& element) const {
    return state_->Offer(element, nullptr);
  }

  // The stream ends after what has been offered. Only the first call counts.
  void Complete() const { state_->Close({}); }
  void Fail(absl::Status error) const { state_->Close({std::move(error)}); }

  // Ends when the stream takes no more, for whatever reason.
  Future<Done> WhenDone() const { return state_->WhenDone(); }

  // How many elements the overflow strategy has dropped.
  uint64_t dropped() const { return state_->dropped(); }

 private:
  std::shared_ptr<internal::QueueState<T>> state_;
  std::shared_ptr<internal::QueueProducers> producers_;
};

namespace internal {

template <class T>
class Feeder : public Actor {
 public:
  using Accepts = Messages<T, Done, Failure>;

  Feeder(Queue<T> queue, Overflow overflow)
      : queue_(std::move(queue)), overflow_(overflow) {}

  Task<absl::Status> On(T element) {
    absl::StatusOr<bool> taken = queue_.TryOffer(std::move(element));
    if (taken.ok() && !*taken && overflow_ == Overflow::kBackpressure) {
      // NOLINTNEXTLINE(bugprone-use-after-move): TryOffer has left it.
      taken = co_await queue_.Offer(std::move(element));
    }
    co_return taken.status();
  }
  void On(const Done&) { queue_.Complete(); }
  void On(const Failure& failure) { queue_.Fail(failure.status); }

 private:
  void PreStart() override {
    queue_.WhenDone().Then(
        [self = Self()](const absl::StatusOr<Done>&) { self.Stop(); });
  }

  const Queue<T> queue_;
  const Overflow overflow_;
};

}  // namespace internal

// An actor whose messages are the elements of one run of `source()`. Done
// completes the stream, and a Failure fails it. An ask is answered once its
// element is in the buffer, so with kBackpressure a sender that awaits each is
// held to the stream's pace.
//
// The actor stops when the stream ends. If it is stopped first, the stream
// fails with Cancelled.
template <class T>
class ActorSource {
 public:
  using Input = Protocol<T, Done, Failure>;

  ActorSource(Spawner& parent, size_t capacity, Overflow overflow,
              std::string_view name = kAnonymous)
      : queue_(capacity, overflow),
        ref_(parent.Spawn<internal::Feeder<T>>(name, queue_, overflow)) {
    ref_.WhenStopped(kForever).Then(
        [queue = queue_](const absl::StatusOr<Done>&) {
          queue.Fail(absl::CancelledError("the source's actor was stopped"));
        });
  }

  const Ref<Input>& ref() const { return ref_; }
  Source<T> source() const { return queue_.source(); }
  uint64_t dropped() const { return queue_.dropped(); }

 private:
  Queue<T> queue_;
  Ref<Input> ref_;
};

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_QUEUE_H_
