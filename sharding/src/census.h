#ifndef TROUPE_SHARDING_SRC_CENSUS_H_
#define TROUPE_SHARDING_SRC_CENSUS_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharding/src/catalog.h"
#include "troupe/cluster/state.h"
#include "troupe/core/actor.h"
#include "troupe/v1/sharding.pb.h"

namespace troupe::sharding {

// /system/sharding: says what this node hosts, and gathers that from all.
class Census : public Actor {
 public:
  static constexpr char kName[] = "sharding";

  struct ListShards {
    std::string type;
    ClusterState cluster;
  };
  struct ListEntities {
    std::string type;
    ClusterState cluster;
    size_t limit;
    std::string id_prefix;
  };
  struct Locate {
    std::string type;
    ClusterState cluster;
    std::string id;
  };
  struct ListSingletons {
    ClusterState cluster;
  };
  using Accepts = Messages<v1::ShardCensusRequest, ListShards, ListEntities,
                           Locate, ListSingletons>;

  explicit Census(std::shared_ptr<const Catalog> catalog);

  v1::ShardCensus On(const v1::ShardCensusRequest& request);
  Task<absl::StatusOr<std::vector<ShardInfo>>> On(const ListShards& query);
  Task<absl::StatusOr<std::vector<EntityInfo>>> On(const ListEntities& query);
  Task<absl::StatusOr<EntityLocation>> On(const Locate& query);
  Task<absl::StatusOr<std::vector<SingletonInfo>>> On(
      const ListSingletons& query);

 private:
  struct Found {
    std::string node;
    v1::ShardCensus::Shard shard;
  };

  using Answers = std::vector<std::pair<std::string, Future<v1::ShardCensus>>>;

  Answers AskAll(const v1::ShardCensusRequest& request,
                 const ClusterState& cluster);
  static Task<absl::StatusOr<std::map<int, Found>>> Gather(Answers answers);

  const std::shared_ptr<const Catalog> catalog_;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_CENSUS_H_
