// What the functions of sinks.h give.
#ifndef TROUPE_STREAMS_INTERNAL_SINK_KINDS_H_
#define TROUPE_STREAMS_INTERNAL_SINK_KINDS_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "troupe/streams/options.h"
#include "troupe/streams/source.h"

namespace troupe::streams::internal {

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

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_SINK_KINDS_H_
