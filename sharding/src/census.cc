#include "sharding/src/census.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace troupe::sharding {
namespace {

// Well within the default timeout of the ask that waits for all the answers.
constexpr Duration kAnswerTimeout = std::chrono::seconds(3);

}  // namespace

absl::Status UnknownType(std::string_view type,
                         const Directories& directories) {
  std::string known;
  for (const auto& [name, directory] : directories) {
    absl::StrAppend(&known, known.empty() ? "" : ", ", name);
  }
  return absl::NotFoundError(
      absl::StrCat("unknown entity type \"", PercentEncode(type.substr(0, 128)),
                   "\": this node has ", known.empty() ? "none" : known));
}

Census::Census(Directories directories) : directories_(std::move(directories)) {
  SetReentrant(true);  // It asks itself, and nodes ask each other.
}

v1::ShardCensus Census::On(const v1::ShardCensusRequest& request) {
  v1::ShardCensus census;
  const auto directory = directories_.find(request.type());
  if (directory == directories_.end()) return census;
  size_t room = request.id_limit();
  const auto& shards = directory->second->shards();
  for (size_t id = 0; id < shards.size(); ++id) {
    std::optional<size_t> count;
    std::vector<std::string> ids;
    shards[id]->WithResidents([&](Residents& residents) {
      count = residents.size();
      if (room > 0) ids = residents.Ids();
    });
    if (!count) continue;
    v1::ShardCensus::Shard& shard = *census.add_shards();
    shard.set_id(id);
    shard.set_entities(*count);
    std::ranges::sort(ids);
    ids.resize(std::min(ids.size(), room));
    room -= ids.size();
    for (std::string& entity : ids) shard.add_entity_ids(std::move(entity));
  }
  return census;
}

Task<absl::StatusOr<std::map<int, Census::Found>>> Census::Gather(
    const std::string& type, const ClusterState& cluster, size_t id_limit) {
  if (!directories_.contains(type)) co_return UnknownType(type, directories_);
  v1::ShardCensusRequest request;
  request.set_type(type);
  request.set_id_limit(
      std::min<size_t>(id_limit, std::numeric_limits<uint32_t>::max()));

  std::vector<std::pair<std::string, Future<v1::ShardCensus>>> answers;
  for (const Member& member : cluster.view->members) {
    if (!cluster.IsReachable(member.id)) continue;
    const AnyRef peer = System().FromUri(absl::StrCat(
        "troupe://", System().name(), "@", member.address, "/system/", kName));
    answers.emplace_back(member.address,
                         peer.Ask<v1::ShardCensus>(request, kAnswerTimeout));
  }
  std::map<int, Found> found;
  for (auto& [node, answer] : answers) {
    absl::StatusOr<v1::ShardCensus> census = co_await answer;
    if (census.ok()) {
      for (v1::ShardCensus::Shard& shard : *census->mutable_shards()) {
        const int id = shard.id();
        found[id] = {node, std::move(shard)};
      }
    } else if (!absl::IsUnavailable(census.status()) &&
               !absl::IsDeadlineExceeded(census.status())) {
      co_return census.status();
    }
  }
  co_return found;
}

Task<absl::StatusOr<std::vector<ShardInfo>>> Census::On(
    const ListShards& query) {
  const auto found = co_await Gather(query.type, query.cluster, 0);
  if (!found.ok()) co_return found.status();
  std::vector<ShardInfo> shards;
  for (const auto& [id, entry] : *found) {
    shards.push_back({id, entry.node, entry.shard.entities()});
  }
  co_return shards;
}

Task<absl::StatusOr<std::vector<EntityInfo>>> Census::On(
    const ListEntities& query) {
  const auto found = co_await Gather(query.type, query.cluster, query.limit);
  if (!found.ok()) co_return found.status();
  std::vector<EntityInfo> entities;
  for (const auto& [id, entry] : *found) {
    for (const std::string& entity : entry.shard.entity_ids()) {
      if (entities.size() == query.limit) co_return entities;
      entities.push_back({entity, id, entry.node});
    }
  }
  co_return entities;
}

}  // namespace troupe::sharding
