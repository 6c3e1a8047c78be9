// Ways to start a stream. See also queue.h, files.h and hubs.h.
#ifndef TROUPE_STREAMS_SOURCES_H_
#define TROUPE_STREAMS_SOURCES_H_

#include <concepts>
#include <initializer_list>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "troupe/streams/source.h"

namespace troupe::streams {

// From `from` up to, and without, `to`.
template <std::integral A, std::integral B>
auto Range(A from, B to) {
  using T = std::common_type_t<A, B>;
  return MakeSource<internal::CountStage<T>>(static_cast<T>(from),
                                             static_cast<T>(to));
}

// Keeps the container, and copies its elements for each run. If they are
// move-only, it serves one run, and a second fails.
template <class Container>
auto From(Container elements) {
  using Kept =
      std::conditional_t<CopyableElement<internal::ElementOf<Container>>,
                         const Container, Container>;
  return internal::RangeStage<Kept>::Of(std::move(elements));
}

template <class T>
Source<T> From(std::initializer_list<T> elements) {
  return From(std::vector<T>(elements));
}

template <class T>
Source<T> Single(T element) {
  std::vector<T> one;
  one.push_back(std::move(element));
  return From(std::move(one));
}

// Calls `next()` on demand, until it gives an empty std::optional. Each run has
// its own copy. It must not block: use a Queue for that.
template <CallableWith F>
auto Generate(F next) {
  using T = typename internal::ResultOf<F>::value_type;
  return MakeSource<internal::GenerateStage<T, F>>(std::move(next));
}

// The same, where `next()` gives a Future of a std::vector, and an empty one at
// the end. One call is under way at a time.
template <CallableWith F>
auto GeneratePages(F next) {
  using Page = typename internal::Awaited<internal::ResultOf<F>>::type;
  return MakeSource<internal::PagesStage<typename Page::value_type, F>>(
      std::move(next));
}

// Emits `element` after `delay`, then each `interval`. A tick for which there
// is no demand is skipped.
template <CopyableElement T>
Source<T> Tick(Duration delay, Duration interval, T element) {
  return MakeSource<internal::TickStage<T>>(delay, interval,
                                            std::move(element));
}

// Calls `make(const Context&)` at the start of each run, in the stream's actor,
// and runs the Source that it gives.
template <GivesSourceFor<const Context&> F>
auto Defer(F make) {
  return internal::Deferred(std::move(make));
}

template <class T>
Source<T> Failed(absl::Status error) {
  return MakeSource<internal::EmptyStage<T>>(std::move(error));
}

template <class T>
Source<T> Empty() {
  return Failed<T>(absl::OkStatus());
}

// Emits nothing, and never ends.
template <class T>
Source<T> Never() {
  return MakeSource<internal::EmptyStage<T>>(std::nullopt);
}

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_SOURCES_H_
