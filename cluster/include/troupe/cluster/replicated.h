#ifndef TROUPE_CLUSTER_REPLICATED_H_
#define TROUPE_CLUSTER_REPLICATED_H_

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "troupe/cluster/data_types.h"
#include "troupe/core/future.h"
#include "troupe/core/ref.h"
#include "troupe/core/time.h"

namespace troupe {

class ActorSystem;

// How many members a read hears from, or a write reaches, before it ends. This
// node is one of them. A majority read sees every majority write that has
// ended.
enum class Consistency { kLocal, kMajority, kAll };

// Tells a subscriber that this node's replica of a key has changed. One notice
// may stand for many changes.
struct DataChanged {
  static constexpr bool kQuietDeadLetter = true;

  std::string key;
  bool deleted = false;
  // The elements or map keys that changed. If empty, any may have.
  std::vector<std::string> members;
};

struct DataKey {
  std::string key;
  std::string type;    // As in "ORMap<ORSet>". Empty once it is deleted.
  size_t members = 0;  // Its elements or map keys.
  size_t entries = 0;  // What is stored for it, such as each node's share.
  size_t bytes = 0;    // Of those entries, without their overhead.
};

// What this node's replica holds, sorted by key.
absl::StatusOr<std::vector<DataKey>> ListReplicated(const ActorSystem& system);

// A key whatever its type. See Replicated.
class AnyReplicated {
 public:
  // `system` is that of a node, or has ClusterServices. A key is 1 to 1024
  // bytes with no control characters.
  AnyReplicated(const ActorSystem& system, std::string key);

  const std::string& key() const { return key_; }

  // For good: every later call on this key fails with kFailedPrecondition.
  Future<Done> Delete(Consistency level = Consistency::kLocal,
                      Duration timeout = kDefaultAskTimeout) const;

  // Tells a local actor DataChanged now if the key exists, and then after each
  // change, until it stops or unsubscribes.
  absl::Status Subscribe(const AnyRef& subscriber) const;
  void Unsubscribe(const AnyRef& subscriber) const;

  // For tools: `reader` gets the key's type too. Otherwise as Replicated::Read.
  using Reader =
      absl::AnyInvocable<Message(const std::string& type, data::Place)>;
  Future<Message> Inspect(Reader reader, Consistency level,
                          Duration timeout) const {
    return ReadAs("", std::move(reader), level, timeout);
  }

 protected:
  Future<Message> ReadAs(std::string type, Reader reader, Consistency level,
                         Duration timeout) const;
  Future<Done> UpdateAs(const std::string& type,
                        absl::FunctionRef<void(data::Place)> change,
                        Consistency level, Duration timeout) const;

 private:
  AnyRef hub_;
  std::string key_;
};

// A key of which every member holds a replica in memory. T is one of the types
// in data_types.h. Cheap to copy, and thread-safe. It may outlive its node, and
// every call then fails.
//
//   troupe::Replicated<troupe::ORSet> online(System(), "online");
//   co_await online.Update([&](auto& set) { set.Add(user); });
//   auto users = co_await online.Get(troupe::Consistency::kMajority);
//
// The functions that Update and Read take hold up the node's whole replica, so
// they must be quick, and must not use Replicated themselves.
template <class T>
class Replicated : public AnyReplicated {
 public:
  using AnyReplicated::AnyReplicated;

  // Calls `change(T&)` at once, on an empty value if the key is new. Its
  // changes reach each replica together. If it throws, nothing changes. A write
  // that times out is not undone, and still spreads.
  template <class Change>
  Future<Done> Update(Change&& change, Consistency level = Consistency::kLocal,
                      Duration timeout = kDefaultAskTimeout) const {
    return UpdateAs(
        T::TypeName(),
        [&](data::Place place) {
          T value(std::move(place));
          change(value);
        },
        level, timeout);
  }

  // Ends with what `reader(const T&)` returns, or kNotFound. Unless the level
  // is local, `reader` runs later and outside the calling actor.
  template <class Function>
  auto Read(Function reader, Consistency level = Consistency::kLocal,
            Duration timeout = kDefaultAskTimeout) const {
    using Result = std::decay_t<std::invoke_result_t<Function&, const T&>>;
    auto read = [reader = std::move(reader)](const std::string&,
                                             data::Place place) mutable {
      const T value(std::move(place));
      return Message::Of(Result(reader(value)));
    };
    return Future<Result>(
        ReadAs(T::TypeName(), std::move(read), level, timeout).Erase());
  }

  // Reads a copy of the whole value.
  Future<typename T::Value> Get(Consistency level = Consistency::kLocal,
                                Duration timeout = kDefaultAskTimeout) const {
    return Read([](const T& value) { return value.value(); }, level, timeout);
  }
};

}  // namespace troupe

#endif  // TROUPE_CLUSTER_REPLICATED_H_
