// Entities: actors that are named by a type and an id, start on demand, and
// live on exactly one node of the cluster.
#ifndef TROUPE_SHARDING_SHARDING_H_
#define TROUPE_SHARDING_SHARDING_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/system.h"
#include "troupe/sharding/options.h"

namespace troupe {

class Cluster;
class Remote;

namespace sharding {
class Directory;
}  // namespace sharding

struct EntityType {
  std::string name;
  Props props;  // Unused where the node only routes.
  EntityOptions options;
};

struct ShardInfo {
  int id = 0;
  std::string node;  // HOST:PORT.
  uint64_t entities = 0;
};

struct EntityInfo {
  std::string id;
  int shard = 0;
  std::string node;  // HOST:PORT.
};

// The entities of one type, as untyped references. Copyable and thread-safe.
class AnyEntities {
 public:
  // For Troupe's own modules: see Sharding::Of.
  explicit AnyEntities(std::shared_ptr<const sharding::Directory> directory)
      : directory_(std::move(directory)) {}

  // Cheap enough to call for each message. The reference follows the entity
  // wherever it lives. If the id or the type is not valid, its messages become
  // dead letters and its asks fail, with the cause.
  AnyRef Get(std::string_view id) const;

 private:
  std::shared_ptr<const sharding::Directory> directory_;
};

template <class T>
class Entities {
 public:
  explicit Entities(AnyEntities untyped) : untyped_(std::move(untyped)) {}

  Ref<T> Get(std::string_view id) const {
    return untyped_.Get(id).template As<T>();
  }

 private:
  AnyEntities untyped_;
};

// This node's part in sharding. Every member must run one, even with no types.
// Thread-safe.
//
// It makes /entity/TYPE/ID resolve, with the id percent-encoded. When the node
// leaves the cluster, its shards are handed off first.
class Sharding {
 public:
  // Call it before Cluster::Start(), and destroy the result after
  // Cluster::Stop() but before `remote` and `system`.
  static absl::StatusOr<std::unique_ptr<Sharding>> Create(
      ActorSystem& system, Remote& remote, Cluster& cluster,
      std::vector<EntityType> types);

  // Stops the entities that are left. Buffered messages become dead letters.
  virtual ~Sharding() = default;

  template <class T>
  Entities<T> Of(std::string_view type) {
    return Entities<T>(Of(type));
  }
  virtual AnyEntities Of(std::string_view type) = 0;

  // The names of the types that this node declares, sorted.
  virtual std::vector<std::string> Types() const = 0;

  // These ask every member, and fail with NotFound if this node does not
  // declare the type. A shard that is between homes, or on a node that is out
  // of reach, is left out. Shards come in order of id, and entities in order of
  // shard and id.
  virtual Future<std::vector<ShardInfo>> ListShards(std::string_view type) = 0;
  virtual Future<std::vector<EntityInfo>> ListEntities(std::string_view type,
                                                       size_t limit) = 0;
};

}  // namespace troupe

#endif  // TROUPE_SHARDING_SHARDING_H_
