#ifndef TROUPE_STREAMS_CHAIN_H_
#define TROUPE_STREAMS_CHAIN_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "troupe/streams/concepts.h"
#include "troupe/streams/internal/async_stages.h"
#include "troupe/streams/internal/element_stages.h"
#include "troupe/streams/internal/fan_in_stages.h"
#include "troupe/streams/internal/fan_out_stages.h"
#include "troupe/streams/internal/operator_stage.h"
#include "troupe/streams/internal/pacing_stages.h"
#include "troupe/streams/internal/recovery_stages.h"
#include "troupe/streams/internal/source_stages.h"
#include "troupe/streams/kill_switch.h"
#include "troupe/streams/options.h"

namespace troupe::streams {

template <class In, class Out = In>
class Flow;

// Takes elements from all, as they come. It completes when all have.
template <class T>
Source<T> Merge(std::vector<Source<T>> sources) {
  using Sources = internal::RangeStage<const std::vector<Source<T>>>;
  return MakeSource<internal::MergeStage<T>>(Sources::Of(std::move(sources)),
                                             kUnlimited);
}

// Starts each when the one before has completed.
template <class T>
Source<T> Concat(std::vector<Source<T>> sources) {
  using Sources = internal::RangeStage<const std::vector<Source<T>>>;
  return MakeSource<internal::ConcatStage<T>>(Sources::Of(std::move(sources)));
}

// The operators of a Source or a Flow whose elements are T. Each gives a new
// Source or Flow, and leaves this one as it is. docs/streams.md has the rules.
template <class Self, class T>
class Chain {
 public:
  using Element = T;

  template <GivesValueFor<T> F>
  auto Map(F f) const {
    return Step<internal::ResultOf<F, T>>([f](T&& element, auto& out) mutable {
      out.PushResultOf([&] { return std::invoke(f, std::move(element)); });
      return true;
    });
  }

  // `f` gives an absl::StatusOr, whose error is that element's failure.
  template <GivesStatusOrFor<T> F>
  auto TryMap(F f) const {
    return Map([f](T&& element) mutable {
      auto result = std::invoke(f, std::move(element));
      if (!result.ok()) throw StreamError(result.status());
      return *std::move(result);
    });
  }

  template <GivesBoolFor<T> F>
  Self Filter(F keep) const {
    return Step<T>([keep](T&& element, auto& out) mutable {
      if (std::invoke(keep, std::as_const(element)))
        out.Push(std::move(element));
      return true;
    });
  }

  // `f` gives a container or a view, which may be endless.
  template <GivesRangeFor<T> F>
  auto MapConcat(F f) const {
    return Add<internal::MapConcatStage<T, internal::ResultOf<F, T>, F>>(f);
  }

  // Emits `seed`, then each total.
  template <CopyableElement Total, Accumulates<Total, T> F>
  auto Scan(Total seed, F add) const {
    return Via<internal::ScanOperator<T, Total, F>>(seed, add);
  }

  // Emits the last total alone.
  template <CopyableElement Total, Accumulates<Total, T> F>
  auto Fold(Total seed, F add) const {
    return FoldFrom([seed] { return seed; }, add);
  }

  // Fold from `make_seed()`, for a total that cannot be copied.
  template <CallableWith Seed, Accumulates<internal::ResultOf<Seed>, T> F>
  auto FoldFrom(Seed make_seed, F add) const {
    return Add<internal::FoldStage<T, internal::ResultOf<Seed>, Seed, F>>(
        make_seed, add);
  }

  // Fold from the first element. It fails with NotFound if there is none.
  template <Accumulates<T, T> F>
  Self Reduce(F add) const {
    return Via<internal::ReduceOperator<T, F>>(add);
  }

  Self Take(size_t count) const { return Add<internal::TakeStage<T>>(count); }
  Self Drop(size_t count) const { return Add<internal::DropStage<T>>(count); }

  template <GivesBoolFor<T> F>
  Self TakeWhile(F holds) const {
    return Step<T>([holds](T&& element, auto& out) mutable {
      if (!std::invoke(holds, std::as_const(element))) return false;
      out.Push(std::move(element));
      return true;
    });
  }

  template <GivesBoolFor<T> F>
  Self DropWhile(F holds) const {
    // Nothing can throw once it has stopped dropping, so no restart undoes it.
    return Filter([holds, dropping = true](const T& element) mutable {
      dropping = dropping && std::invoke(holds, element);
      return !dropping;
    });
  }

  // Emits vectors of `size` elements, then one of what is left.
  auto Grouped(size_t size) const { return GroupedWithin(size, kForever); }

  // Also emits a group when its first element has waited for `within`.
  auto GroupedWithin(size_t size, Duration within) const {
    return Via<internal::GroupOperator<T>>(size, within);
  }

  Self Buffer(size_t capacity,
              Overflow overflow = Overflow::kBackpressure) const {
    return Add<internal::BufferStage<T>>(capacity, overflow);
  }

  // Combines the elements that come while there is no demand.
  template <Accumulates<T, T> F>
  Self Conflate(F add) const {
    return Conflate([](T&& element) { return std::move(element); }, add);
  }

  // The same, where `seed(element)` makes a total of the first.
  template <GivesValueFor<T> Seed,
            Accumulates<internal::ResultOf<Seed, T>, T> F>
  auto Conflate(Seed seed, F add) const {
    using Total = internal::ResultOf<Seed, T>;
    return Add<internal::ConflateStage<T, Total, Seed, F>>(seed, add);
  }

  Self Throttle(Rate rate) const {
    return Add<internal::ThrottleStage<T>>(rate);
  }

  // `start` gives a Future, or is a coroutine that runs in the stream's actor.
  // Up to `parallelism` are under way, and results keep the input's order.
  template <GivesFutureOrTaskFor<T> F>
  auto MapAsync(size_t parallelism, F start) const {
    return Add<internal::MapAsyncStage<T, F>>(parallelism, true, start);
  }

  // Emits results as they come.
  template <GivesFutureOrTaskFor<T> F>
  auto MapAsyncUnordered(size_t parallelism, F start) const {
    return Add<internal::MapAsyncStage<T, F>>(parallelism, false, start);
  }

  // Asks `actor` each element, and emits the replies in order. `Reply` is as in
  // Ref::Ask.
  template <class Reply = void, ActorThatTakes<T> R>
  auto Ask(size_t parallelism, R actor,
           Duration timeout = kDefaultAskTimeout) const {
    return MapAsync(parallelism, [actor, timeout](T&& element) {
      if constexpr (std::is_void_v<Reply>) {
        return actor.Ask(std::move(element), timeout);
      } else {
        return actor.template Ask<Reply>(std::move(element), timeout);
      }
    });
  }

  // `f` gives a Source. They run one at a time.
  template <GivesSourceFor<T> F>
  auto FlatMapConcat(F f) const {
    using Out = typename internal::ResultOf<F, T>::Element;
    return Map(f).template Add<internal::ConcatStage<Out>>();
  }

  // Up to `breadth` run at once.
  template <GivesSourceFor<T> F>
  auto FlatMapMerge(size_t breadth, F f) const {
    using Out = typename internal::ResultOf<F, T>::Element;
    return Map(f).template Add<internal::MergeStage<Out>>(breadth);
  }

  // Runs `process(key, Source<T>)` on the elements of each key, and merges what
  // those give. One key more than `max_groups` fails the stream.
  template <
      GivesValueFor<const T&> KeyOf,
      GivesSourceFor<const internal::ResultOf<KeyOf, const T&>&, Source<T>> F>
  auto GroupBy(size_t max_groups, KeyOf key_of, F process) const {
    using Key = internal::ResultOf<KeyOf, const T&>;
    using Out = typename internal::ResultOf<F, const Key&, Source<T>>::Element;
    return Add<internal::GroupByStage<T, Key, Out, KeyOf, F>>(max_groups,
                                                              key_of, process)
        .template Add<internal::MergeStage<Out>>(kUnlimited);
  }

  // After a failure, emits `last(status)` and completes. If that gives an empty
  // std::optional, the failure stands.
  template <CallableWith<const absl::Status&> F>
    requires std::is_convertible_v<internal::ResultOf<F, const absl::Status&>,
                                   std::optional<T>>
  Self Recover(F last) const {
    return Via<internal::RecoverOperator<T, F>>(last);
  }

  // After each of up to `attempts` failures, goes on with the Source that
  // `replace(status)` gives, which may be optional too.
  template <CallableWith<const absl::Status&> F>
    requires std::is_convertible_v<internal::ResultOf<F, const absl::Status&>,
                                   std::optional<Source<T>>>
  Self RecoverWith(size_t attempts, F replace) const {
    return Add<internal::RecoverStage<T, F>>(attempts, replace);
  }

  // These fail with DeadlineExceeded: if no first element comes, if demand
  // waits for an element, if there is no demand, and if it has not completed.
  Self InitialTimeout(Duration limit) const {
    return Timeout(internal::Watchdog::Kind::kInitial, limit);
  }
  Self IdleTimeout(Duration limit) const {
    return Timeout(internal::Watchdog::Kind::kIdle, limit);
  }
  Self BackpressureTimeout(Duration limit) const {
    return Timeout(internal::Watchdog::Kind::kBackpressure, limit);
  }
  Self CompletionTimeout(Duration limit) const {
    return Timeout(internal::Watchdog::Kind::kCompletion, limit);
  }

  // Calls `callback` once: with OK, the failure, or Cancelled.
  Self OnEnd(std::function<void(const absl::Status&)> callback) const {
    return Add<internal::OnEndStage<T>>(std::move(callback));
  }

  // The stages so far run in an actor of their own.
  Self Async(AsyncOptions options = {}) const {
    return Add<internal::BoundaryStage<T>>(std::move(options));
  }

  template <class Out>
  auto Via(const Flow<T, Out>& flow) const {
    return Then([flow](const Source<T>& in) { return flow.Apply(in); });
  }

  Self Via(const KillSwitch& kill_switch) const {
    return Add<internal::KillStage<T>>(kill_switch);
  }

  // Adds an Operator, which is made from copies of `args`.
  template <class Op, class... Args>
    requires std::is_same_v<typename Op::Input, T> &&
             std::is_constructible_v<Op, const Args&...>
  auto Via(Args... args) const {
    return Add<internal::OperatorStage<Op, Args...>>(std::move(args)...);
  }

  // Adds a Stage, which is made as `S(context, input, args...)`.
  template <class S, class... Args>
  auto Add(Args... args) const {
    return Then([... args = std::move(args)](const Source<T>& in) {
      return MakeSource<S>(in, args...);
    });
  }

  Self Merge(const Source<T>& other) const {
    return Then([other](const Source<T>& in) {
      return streams::Merge<T>({in, other});
    });
  }

  Self Concat(const Source<T>& next) const {
    return Then(
        [next](const Source<T>& in) { return streams::Concat<T>({in, next}); });
  }

  // Emits pairs, until either ends.
  template <class U>
  auto Zip(const Source<U>& other) const {
    return Add<internal::ZipStage<std::pair<T, U>, T, U>>(other);
  }

  // These three split the stream into `count` branches, and go on with
  // `join(std::vector<Source<T>>)`, which may run each branch once.

  // Each gets every element, and the slowest sets the pace.
  template <GivesSourceFor<std::vector<Source<T>>> Join>
    requires CopyableElement<T>
  auto Broadcast(size_t count, Join join) const {
    return Split<internal::Broadcasting>(count, join);
  }

  // Each element goes to one that is waiting.
  template <GivesSourceFor<std::vector<Source<T>>> Join>
  auto Balance(size_t count, Join join) const {
    return Split<internal::Balancing>(count, join);
  }

  // Each element goes to the one whose index `choose` gives.
  template <GivesIndexFor<T> F, GivesSourceFor<std::vector<Source<T>>> Join>
  auto Partition(size_t count, F choose, Join join) const {
    return Split<internal::Partitioning>(count, join, choose);
  }

  // Balances over `count` copies of `worker`, each in an actor of its own, and
  // merges what they give.
  template <class Out>
  auto Balance(size_t count, const Flow<T, Out>& worker) const {
    return Balance(count, [worker](const std::vector<Source<T>>& branches) {
      std::vector<Source<Out>> results;
      for (const Source<T>& branch : branches)
        results.push_back(branch.Via(worker).Async());
      return streams::Merge(std::move(results));
    });
  }

 private:
  template <class Lift>
  auto Then(Lift lift) const {
    return static_cast<const Self&>(*this).Extend(std::move(lift));
  }

  template <class Out, class F>
  auto Step(F step) const {
    return Add<internal::StepStage<T, Out, F>>(std::move(step));
  }

  Self Timeout(internal::Watchdog::Kind kind, Duration limit) const {
    return Add<internal::TimeoutStage<T>>(kind, limit);
  }

  template <template <class...> class Policy, class Join, class... Args>
  auto Split(size_t count, Join join, Args... args) const {
    return Then([=](const Source<T>& in) {
      return internal::Diamond<Policy>(in, count, join, args...);
    });
  }
};

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_CHAIN_H_
