// Waiting for several futures at once.
#ifndef TROUPE_CORE_WHEN_H_
#define TROUPE_CORE_WHEN_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/future.h"

namespace troupe {
namespace internal {

// Makes one result of several. Each future fills its own slot.
template <class Result, class Slots>
struct Gathering {
  Gathering(size_t count, Slots empty) : left(count), slots(std::move(empty)) {}

  // True for the last to arrive, which sees every slot.
  bool Arrive() { return left.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  void Settle(absl::StatusOr<Result> result) {
    if (!settled.exchange(true)) promise.Set(std::move(result));
  }

  // Says whether all the values are now in.
  template <class T>
  bool Fill(std::optional<T>& slot, absl::StatusOr<T> result) {
    if (!result.ok()) {
      Settle(std::move(result).status());
      return false;
    }
    slot.emplace(*std::move(result));
    return Arrive();
  }

  std::atomic<size_t> left;
  std::atomic<bool> settled = false;
  Slots slots;
  Promise<Result> promise;
};

}  // namespace internal

// All the values in their order, or the first error as soon as it comes.
template <class T>
Future<std::vector<T>> WhenAll(std::vector<Future<T>> futures) {
  using Slots = std::vector<std::optional<T>>;
  const auto all = std::make_shared<internal::Gathering<std::vector<T>, Slots>>(
      futures.size(), Slots(futures.size()));
  Future<std::vector<T>> result = all->promise.GetFuture();
  if (futures.empty()) all->Settle(std::vector<T>());
  for (size_t i = 0; i < futures.size(); ++i) {
    futures[i].Then([all, i](absl::StatusOr<T> one) {
      if (!all->Fill(all->slots[i], std::move(one))) return;
      std::vector<T> values;
      values.reserve(all->slots.size());
      for (auto& slot : all->slots) values.push_back(*std::move(slot));
      all->Settle(std::move(values));
    });
  }
  return result;
}

// The same for futures of different types.
template <class... Ts>
  requires(sizeof...(Ts) > 0)
Future<std::tuple<Ts...>> WhenAll(Future<Ts>... futures) {
  using Values = std::tuple<Ts...>;
  using Slots = std::tuple<std::optional<Ts>...>;
  const auto all = std::make_shared<internal::Gathering<Values, Slots>>(
      sizeof...(Ts), Slots());
  Future<Values> result = all->promise.GetFuture();
  const auto fill = [&all]<class T>(std::optional<T>& slot) {
    return [all, &slot](absl::StatusOr<T> one) {
      if (!all->Fill(slot, std::move(one))) return;
      all->Settle(
          std::apply([](auto&... full) { return Values(*std::move(full)...); },
                     all->slots));
    };
  };
  std::apply([&](auto&... slots) { (futures.Then(fill(slots)), ...); },
             all->slots);
  return result;
}

// The first value, or the last error if all fail.
template <class T>
Future<T> WhenAny(std::vector<Future<T>> futures) {
  const auto any = std::make_shared<internal::Gathering<T, std::tuple<>>>(
      futures.size(), std::tuple<>());
  Future<T> result = any->promise.GetFuture();
  if (futures.empty())
    any->Settle(absl::InvalidArgumentError("WhenAny was given no futures"));
  for (Future<T>& future : futures) {
    future.Then([any](absl::StatusOr<T> one) {
      if (one.ok() || any->Arrive()) any->Settle(std::move(one));
    });
  }
  return result;
}

}  // namespace troupe

#endif  // TROUPE_CORE_WHEN_H_
