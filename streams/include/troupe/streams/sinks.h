// Ways to end a stream. See also files.h and hubs.h.
#ifndef TROUPE_STREAMS_SINKS_H_
#define TROUPE_STREAMS_SINKS_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "troupe/streams/internal/sink_kinds.h"
#include "troupe/streams/options.h"
#include "troupe/streams/source.h"

namespace troupe::streams {

// `each` gives nothing, or an absl::Status whose error is the element's
// failure.
template <class F>
auto ForEach(F each) {
  return internal::ForEachSink<F>{std::move(each)};
}

// `start` is as in MapAsync.
template <class F>
auto ForEachAsync(size_t parallelism, F start) {
  return internal::ForEachAsyncSink<F>{parallelism, std::move(start)};
}

// `add` is `Total(Total, T)` or `void(Total&, T)`.
template <CopyableElement Total, class F>
auto Fold(Total seed, F add) {
  return internal::FoldSink<Total, F>{std::move(seed), std::move(add)};
}

// Gives a std::vector of all.
inline auto Collect() { return internal::CollectSink(); }

// Gives the first element and cancels the rest, or fails with NotFound.
inline auto First() { return internal::FirstSink(); }

inline auto Ignore() { return internal::IgnoreSink(); }

// Asks `actor` each element. Any reply acknowledges it, as does the return of a
// handler that gives nothing. An error or a timeout is the element's failure.
template <class R>
auto ToActor(R actor, AckOptions options = {}) {
  return internal::ActorSink<R>{std::move(actor), options};
}

// Also tells it `last(status)` at the end: with OK, the failure, or Cancelled.
template <class R, GivesValueFor<const absl::Status&> F>
  requires ActorThatTakes<R, internal::ResultOf<F, const absl::Status&>>
auto ToActor(R actor, F last, AckOptions options = {}) {
  return internal::ActorSink<R>{
      actor, options, [actor, last](const absl::Status& status) mutable {
        actor.Tell(last(status));
      }};
}

// These three feed several sinks, as Chain's Broadcast, Balance and Partition
// do. They give all the results, and a failure of one fails them all. The
// input's failure comes once every sink has ended.

// Gives a std::tuple.
template <class... Sinks>
auto BroadcastTo(Sinks... sinks) {
  return internal::BroadcastSink<Sinks...>{{std::move(sinks)...}};
}

template <class T, class R>
auto BalanceTo(const std::vector<Sink<T, R>>& sinks) {
  return internal::SplitAmong<internal::Balancing>(sinks);
}

template <class T, class R, GivesIndexFor<T> F>
auto PartitionTo(const std::vector<Sink<T, R>>& sinks, F choose) {
  return internal::SplitAmong<internal::Partitioning>(sinks, std::move(choose));
}

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_SINKS_H_
