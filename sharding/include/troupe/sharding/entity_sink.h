// Sharded entities as the end of a stream. Link troupe::streams as well.
#ifndef TROUPE_SHARDING_ENTITY_SINK_H_
#define TROUPE_SHARDING_ENTITY_SINK_H_

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "troupe/sharding/sharding.h"
#include "troupe/streams/sinks.h"

namespace troupe::streams {
namespace internal {

template <class E, class F>
struct EntitySink {
  using Entity = decltype(std::declval<const E&>().Get(""));

  template <class T>
    requires ActorThatTakes<Entity, T> && GivesValueFor<F, const T&>
  Source<Done> Attach(const Source<T>& in) const {
    const auto ask = [*this](T&& element) mutable {
      const Entity entity =
          entities.Get(std::invoke(id_of, std::as_const(element)));
      return entity.template Ask<Message>(std::move(element), options.timeout);
    };
    return ForEachAsync(options.parallelism, ask).Attach(in);
  }

  E entities;
  F id_of;
  AckOptions options;
};

}  // namespace internal

// Asks each element of the entity whose id `id_of(element)` gives. `entities`
// is an Entities<T> or AnyEntities. Each gets its elements in order, and the
// answers are taken as in ToActor.
template <class E, class F>
auto ToEntities(E entities, F id_of, AckOptions options = {.parallelism = 64}) {
  return internal::EntitySink<E, F>{std::move(entities), std::move(id_of),
                                    options};
}

}  // namespace troupe::streams

#endif  // TROUPE_SHARDING_ENTITY_SINK_H_
