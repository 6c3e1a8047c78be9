#ifndef TROUPE_NODE_TYPES_H_
#define TROUPE_NODE_TYPES_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "troupe/core/actor.h"
#include "troupe/core/router_options.h"
#include "troupe/sharding/allocation.h"

namespace troupe {

class Node;

// The value of an actor's `settings`.
using Settings = std::shared_ptr<const google::protobuf::Message>;

// The code that a configuration can name: actor types, and functions. Adding a
// name again replaces what it had.
struct Types {
  struct ActorType {
    // Makes empty settings. Null if the type takes none.
    std::function<std::shared_ptr<google::protobuf::Message>()> new_settings;
    // The settings are of that type, and null only if it takes none.
    std::function<Props(Node&, Settings)> props;
    bool persistent = false;  // Its actors need the journal.
  };

  // Adds an actor class. Its constructor is passed, in this order:
  //   the Node&, if it takes one;
  //   its `settings`, if it has `using Settings = SomeProtobufMessage`;
  //   const references to copies of `args`. Pass a pointer to share something.
  template <class T, class... Args>
  Types& Add(std::string name, Args... args) {
    const auto make = [args...](Node& node, const auto&... settings) {
      if constexpr (std::is_constructible_v<T, Node&, decltype(settings)...,
                                            const Args&...>) {
        return std::make_unique<T>(node, settings..., args...);
      } else {
        return std::make_unique<T>(settings..., args...);
      }
    };
    if constexpr (requires { T::Settings::descriptor(); }) {
      return AddFactory<typename T::Settings>(std::move(name), make);
    } else {
      return AddFactory(std::move(name), make);
    }
  }

  // Adds a type whose actors come from `make(Node&)`, or from `make(Node&,
  // const S&)` if S is given. It returns a std::unique_ptr to an actor, and
  // runs on workers, perhaps on several at once.
  template <class S = void, class Make>
  Types& AddFactory(std::string name, Make make) {
    ActorType& type = actors[std::move(name)] = {};
    if constexpr (std::is_void_v<S>) {
      type.persistent = kMakesPersistent<Make, Node&>;
      type.props = [make](Node& node, Settings) {
        return Props::From([make, &node] { return make(node); });
      };
    } else {
      type.persistent = kMakesPersistent<Make, Node&, const S&>;
      type.new_settings = [] { return std::make_shared<S>(); };
      type.props = [make](Node& node, Settings settings) {
        return Props::From([make, &node, settings] {
          return make(node, static_cast<const S&>(*settings));
        });
      };
    }
    return *this;
  }

  // Adds a type from a ready recipe. It takes no settings.
  Types& AddProps(std::string name, Props props, bool persistent = false) {
    actors[std::move(name)] = {
        .props = [props = std::move(props)](Node&, Settings) { return props; },
        .persistent = persistent};
    return *this;
  }

  using Priority = decltype(MailboxOptions::priority);
  using HashKey = decltype(RouterOptions::hash_key);

  // For `mailbox.priority`: lower numbers go first.
  Types& AddPriority(std::string name, Priority priority) {
    priorities[std::move(name)] = std::move(priority);
    return *this;
  }
  // For `router.hash_key`.
  Types& AddHashKey(std::string name, HashKey hash_key) {
    hash_keys[std::move(name)] = std::move(hash_key);
    return *this;
  }
  // For an entity type's `allocation`.
  Types& AddAllocation(std::string name, AllocationStrategy strategy) {
    allocations[std::move(name)] = std::move(strategy);
    return *this;
  }
  // For an entity type's `shard_function`.
  Types& AddShardFunction(std::string name, ShardFunction function) {
    shard_functions[std::move(name)] = std::move(function);
    return *this;
  }

  std::map<std::string, ActorType> actors;
  std::map<std::string, Priority> priorities;
  std::map<std::string, HashKey> hash_keys;
  std::map<std::string, AllocationStrategy> allocations;
  std::map<std::string, ShardFunction> shard_functions;

 private:
  template <class Make, class... Args>
  static constexpr bool kMakesPersistent = requires {
    std::invoke_result_t<Make, Args...>::element_type::kPersistent;
  };
};

}  // namespace troupe

#endif  // TROUPE_NODE_TYPES_H_
