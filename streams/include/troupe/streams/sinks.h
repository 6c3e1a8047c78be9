// Ways to end a stream. See also files.h and hubs.h.
#ifndef TROUPE_STREAMS_SINKS_H_
#define TROUPE_STREAMS_SINKS_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "troupe/streams/source.h"

namespace troupe::streams {

struct AckOptions {
  // How many elements may be unanswered. They arrive in order all the same.
  size_t parallelism = 1;
  Duration timeout = kDefaultAskTimeout;
};

namespace internal {

template <class Total, class F>
struct FoldSink {
  template <class T>
    requires Accumulates<F, Total, T>
  Source<Total> Attach(const Source<T>& in) const {
    return in.Fold(seed, add);
  }

  Total seed;
  F add;
};

template <class F>
struct ForEachSink {
  template <class T>
    requires CallableWith<F, T>
  Source<Done> Attach(const Source<T>& in) const {
    return in.Fold(Done{}, [each = each](Done&, T&& element) mutable {
      if constexpr (std::is_same_v<ResultOf<F, T>, absl::Status>) {
        const absl::Status status = each(std::move(element));
        if (!status.ok()) throw StreamError(status);
      } else {
        each(std::move(element));
      }
    });
  }

  F each;
};

struct IgnoreSink {
  template <class T>
  Source<Done> Attach(const Source<T>& in) const {
    return in.Fold(Done{}, [](Done&, T&&) {});
  }
};

template <class F>
struct ForEachAsyncSink {
  template <class T>
    requires GivesFutureOrTaskFor<F, T>
  Source<Done> Attach(const Source<T>& in) const {
    return IgnoreSink().Attach(in.MapAsyncUnordered(parallelism, start));
  }

  size_t parallelism;
  F start;
};

struct CollectSink {
  template <class T>
  Source<std::vector<T>> Attach(const Source<T>& in) const {
    return in.FoldFrom([] { return std::vector<T>(); },
                       [](std::vector<T>& all, T&& element) {
                         all.push_back(std::move(element));
                       });
  }
};

struct FirstSink {
  template <class T>
  Source<T> Attach(const Source<T>& in) const {
    return in.template Via<FirstOperator<T>>();
  }
};

template <class R>
struct ActorSink {
  template <class T>
    requires ActorThatTakes<R, T>
  Source<Done> Attach(const Source<T>& in) const {
    const Source<Done> done = IgnoreSink().Attach(
        in.template Ask<Message>(options.parallelism, actor, options.timeout));
    return on_end ? done.OnEnd(on_end) : done;
  }

  R actor;
  AckOptions options;
  EndCallback on_end;
};

template <class... Sinks>
struct BroadcastSink {
  template <CopyableElement T>
    requires(SinkFor<Sinks, T> && ...)
  auto Attach(const Source<T>& in) const {
    return Fan<Broadcasting>(
        in, sizeof...(Sinks),
        [*this](const std::vector<Source<T>>& all,
                const std::shared_ptr<Roster>& roster) {
          return Join(
              all,
              std::make_shared<SinkGroup>(SinkGroup{roster, all.size(), {}}),
              std::index_sequence_for<Sinks...>());
        });
  }

  template <class T, size_t... kIndex>
  auto Join(const std::vector<Source<T>>& branches,
            const std::shared_ptr<SinkGroup>& group,
            std::index_sequence<kIndex...>) const {
    using Results = std::tuple<SinkResult<Sinks, T>...>;
    return MakeSource<ZipStage<Results, SinkResult<Sinks, T>...>>(
        MakeSource<SinkResultStage<SinkResult<Sinks, T>>>(
            std::get<kIndex>(sinks).Attach(branches[kIndex]), group)...);
  }

  std::tuple<Sinks...> sinks;
};

// Runs each sink on its branch, and gives their results in order.
template <class T, class R>
auto JoinInSinks(std::vector<Sink<T, R>> sinks) {
  return [sinks = std::move(sinks)](const std::vector<Source<T>>& branches,
                                    const std::shared_ptr<Roster>& roster) {
    using Numbered = std::pair<size_t, R>;
    using Slots = std::vector<std::optional<R>>;
    const auto group =
        std::make_shared<SinkGroup>(SinkGroup{roster, sinks.size(), {}});
    std::vector<Source<Numbered>> results;
    for (size_t i = 0; i < sinks.size(); ++i) {
      const Source<R> outcome =
          MakeSource<SinkResultStage<R>>(sinks[i].Attach(branches[i]), group);
      results.push_back(outcome.Map(
          [i](R&& result) { return Numbered(i, std::move(result)); }));
    }
    return Merge(std::move(results))
        .FoldFrom([count = sinks.size()] { return Slots(count); },
                  [](Slots& slots, Numbered&& result) {
                    slots[result.first].emplace(std::move(result.second));
                  })
        .Map([](Slots&& slots) {
          std::vector<R> all;
          for (auto& slot : slots) all.push_back(std::move(slot).value());
          return all;
        });
  };
}

template <template <class...> class Policy, class T, class R, class... Args>
auto SplitAmong(const std::vector<Sink<T, R>>& sinks, Args... args) {
  return Sink<T, std::vector<R>>(
      Flow<T, std::vector<R>>([sinks, args...](const Source<T>& in) {
        return Fan<Policy>(in, sinks.size(), JoinInSinks(sinks), args...);
      }));
}

}  // namespace internal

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
