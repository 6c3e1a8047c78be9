// Junctions that streams attach to while others run. Copies of a hub are the
// same hub, and all are thread-safe.
#ifndef TROUPE_STREAMS_HUBS_H_
#define TROUPE_STREAMS_HUBS_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "troupe/streams/queue.h"
#include "troupe/streams/source.h"
#include "troupe/streams/sources.h"

namespace troupe::streams {

// Any number of runs of `sink()` feed one run of `source()`. A producer's
// failure is its own, and the others go on. When the consumer cancels, the
// producers complete.
template <class T>
class MergeHub {
 public:
  // Each producer may be `buffer` elements ahead. 0 is as in AsyncOptions.
  explicit MergeHub(size_t buffer = 0)
      : window_(internal::Window::Of(buffer)) {}

  // It completes once the hub is closed and its producers have ended.
  Source<T> source() const {
    return MakeSource<internal::MergeStage<T>>(door_->producers.source(),
                                               kUnlimited);
  }

  // A run fails with FailedPrecondition if the hub takes no more.
  Sink<T> sink() const {
    return Sink<T>(Flow<T, Done>([hub = *this](const Source<T>& in) {
      return Defer([hub, in](const Context&) { return hub.Connect(in); });
    }));
  }

  // Takes no more producers. The same follows when the hub and all its sinks
  // have been destroyed.
  void Close() const { door_->producers.Complete(); }

 private:
  struct Door {
    ~Door() { producers.Complete(); }

    const Queue<Source<T>> producers{kUnlimited};
  };

  Source<Done> Connect(const Source<T>& in) const {
    auto channel = std::make_shared<internal::Channel<T>>(window_, Waker());
    const auto go_on = [](const absl::Status&) { return Empty<T>(); };
    if (!door_->producers
             .TryOffer(internal::SourceOf(channel).RecoverWith(1, go_on))
             .ok()) {
      return Failed<Done>(
          absl::FailedPreconditionError("the hub takes no more producers"));
    }
    return MakeSource<internal::WriteStage<T>>(in, channel);
  }

  internal::Window window_;
  std::shared_ptr<Door> door_ = std::make_shared<Door>();
};

namespace internal {

template <class T, template <class...> class Policy>
class FanOutHub {
 public:
  // The producer starts once `min_consumers` have attached. After that it waits
  // whenever there is none.
  explicit FanOutHub(size_t min_consumers = 1)
      : roster_(std::make_shared<Roster>(min_consumers)) {}

  // For one run. It gives Done when its input completes.
  Sink<T> sink() const {
    return Sink<T>(Flow<T>().template Add<SplitStage<T, Policy>>(roster_));
  }

  // Each run is a consumer. It ends as the producer does, at once if that has.
  Source<T> source() const {
    return MakeSource<JoinStage<T>>(roster_, Policy<T>::window());
  }

 private:
  std::shared_ptr<Roster> roster_;
};

}  // namespace internal

// Every consumer gets each element from when it attached, and the slowest sets
// the pace.
template <CopyableElement T>
using BroadcastHub = internal::FanOutHub<T, internal::Broadcasting>;

// Each element goes to one consumer that is waiting.
template <class T>
using BalanceHub = internal::FanOutHub<T, internal::Balancing>;

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_HUBS_H_
