#ifndef TROUPE_SHARDING_SRC_CENSUS_H_
#define TROUPE_SHARDING_SRC_CENSUS_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sharding/src/directory.h"
#include "troupe/cluster/state.h"
#include "troupe/core/actor.h"
#include "troupe/v1/sharding.pb.h"

namespace troupe::sharding {

using Directories =
    std::map<std::string, std::shared_ptr<const Directory>, std::less<>>;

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
  };
  using Accepts = Messages<v1::ShardCensusRequest, ListShards, ListEntities>;

  explicit Census(Directories directories);

  v1::ShardCensus On(const v1::ShardCensusRequest& request);
  Task<absl::StatusOr<std::vector<ShardInfo>>> On(const ListShards& query);
  Task<absl::StatusOr<std::vector<EntityInfo>>> On(const ListEntities& query);

 private:
  struct Found {
    std::string node;
    v1::ShardCensus::Shard shard;
  };

  Task<absl::StatusOr<std::map<int, Found>>> Gather(const std::string& type,
                                                    const ClusterState& cluster,
                                                    size_t id_limit);

  const Directories directories_;
};

// The error for an entity type that is not among `directories`.
absl::Status UnknownType(std::string_view type, const Directories& directories);

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_CENSUS_H_
