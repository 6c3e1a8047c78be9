// Entities: actors that are named by a type and an id, start on demand, and
// live on exactly one node of the cluster. And singletons: entities of which
// there is one, always running, on the oldest member.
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

struct SingletonType {
  std::string name;
  Props props;  // Unused where the node only routes.
  SingletonOptions options;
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

struct EntityLocation {
  int shard = 0;
  std::string node;  // Empty while the shard has no home within reach.
  bool running = false;
};

struct SingletonInfo {
  std::string name;
  std::string node;  // Empty while it has no home within reach.
};

// What this node has of one entity type.
struct EntityTypeStats {
  std::string type;
  int shards = 0;
  uint64_t entities = 0;
  uint64_t buffered = 0;  // Messages that wait for a shard's home.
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
// It makes /entity/TYPE/ID resolve, with the id percent-encoded, and
// /singleton/NAME. When the node leaves the cluster, its shards are handed off
// first.
class Sharding {
 public:
  // Call it before Cluster::Start(), and destroy the result after
  // Cluster::Stop() but before `remote` and `system`. Persistent and remembered
  // entities, and reminders, need the system's Journal to be open.
  static absl::StatusOr<std::unique_ptr<Sharding>> Create(
      ActorSystem& system, Remote& remote, Cluster& cluster,
      std::vector<EntityType> types,
      std::vector<SingletonType> singletons = {});

  // Stops the entities that are left. Buffered messages become dead letters.
  virtual ~Sharding() = default;

  // After Cluster::Start(), adds all of these or none. It blocks until the
  // cluster has agreed to the shard counts, so an actor must not call it.
  virtual absl::Status Add(std::vector<EntityType> types,
                           std::vector<SingletonType> singletons = {}) = 0;

  // If the type has not been added yet, the result never reaches an entity.
  template <class T>
  Entities<T> Of(std::string_view type) {
    return Entities<T>(Of(type));
  }
  virtual AnyEntities Of(std::string_view type) = 0;

  // Follows the singleton wherever it lives. It must have been added here, or
  // on any member of the cluster that this node has joined: otherwise messages
  // become dead letters that say so.
  template <class T>
  Ref<T> Singleton(std::string_view name) {
    return Singleton(name).As<T>();
  }
  virtual AnyRef Singleton(std::string_view name) = 0;

  // The names of the types that this node declares, sorted.
  virtual std::vector<std::string> Types() const = 0;
  // In the same order. It asks nobody.
  virtual std::vector<EntityTypeStats> Stats() const = 0;

  // These ask every member, and fail with NotFound if this node does not
  // declare the type. A shard that is between homes, or on a node that is out
  // of reach, is left out. Shards come in order of id, and entities in order of
  // shard and id. None of them starts an entity.
  virtual Future<std::vector<ShardInfo>> ListShards(std::string_view type) = 0;
  virtual Future<std::vector<EntityInfo>> ListEntities(
      std::string_view type, size_t limit, std::string_view id_prefix = "") = 0;
  virtual Future<EntityLocation> Locate(std::string_view type,
                                        std::string_view id) = 0;
  virtual Future<std::vector<SingletonInfo>> ListSingletons() = 0;
};

}  // namespace troupe

#endif  // TROUPE_SHARDING_SHARDING_H_
