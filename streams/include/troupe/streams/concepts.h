// What operators ask of their arguments. A stage that does not fit gives one
// error, which names one of these.
#ifndef TROUPE_STREAMS_CONCEPTS_H_
#define TROUPE_STREAMS_CONCEPTS_H_

#include <iterator>
#include <type_traits>
#include <utility>
#include <vector>

#include "troupe/core/ref.h"
#include "troupe/streams/internal/async_stages.h"

namespace troupe::streams {
namespace internal {

template <class F, class... Args>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<F&, Args...>>;

template <class T>
inline constexpr bool kIsSource = false;
template <class T>
inline constexpr bool kIsSource<Source<T>> = true;

template <class R, class T>
inline constexpr bool kTakes = std::is_same_v<R, AnyRef>;
template <class A, class T>
inline constexpr bool kTakes<Ref<A>, T> = troupe::internal::Takes<A, T>;

}  // namespace internal

// Each run works with a copy of the function.
template <class F, class... Args>
concept CallableWith =
    std::is_invocable_v<F&, Args...> && std::is_copy_constructible_v<F>;

template <class F, class T>
concept GivesValueFor =
    CallableWith<F, T> && !std::is_void_v<internal::ResultOf<F, T>>;

template <class F, class T>
concept GivesBoolFor =
    CallableWith<F, const T&> &&
    std::is_constructible_v<bool, internal::ResultOf<F, const T&>>;

template <class F, class T>
concept GivesIndexFor = CallableWith<F, const T&> &&
                        std::is_integral_v<internal::ResultOf<F, const T&>>;

template <class F, class T>
concept GivesStatusOrFor =
    CallableWith<F, T> &&
    requires(internal::ResultOf<F, T> result) { result.status(), *result; };

template <class F, class T>
concept GivesRangeFor =
    CallableWith<F, T> &&
    requires(internal::ResultOf<F, T> range) { std::begin(range); };

template <class F, class T>
concept GivesFutureOrTaskFor = CallableWith<F, T> && requires {
  typename internal::Awaited<internal::ResultOf<F, T>>::type;
};

template <class F, class... Args>
concept GivesSourceFor = CallableWith<F, Args...> &&
                         internal::kIsSource<internal::ResultOf<F, Args...>>;

// `Total f(Total, T)`, or `void f(Total&, T)`.
template <class F, class Total, class T>
concept Accumulates = std::is_invocable_r_v<Total, F&, Total, T> ||
                      (CallableWith<F, Total&, T> &&
                       std::is_void_v<internal::ResultOf<F, Total&, T>>);

template <class R, class T>
concept ActorThatTakes = internal::kTakes<R, T>;

template <class T>
concept CopyableElement = troupe::internal::Copyable<T>();

template <class S, class T>
concept SinkFor =
    requires(const S& sink, const Source<T>& source) { sink.Attach(source); };

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_CONCEPTS_H_
