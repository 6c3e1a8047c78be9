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

v1::ShardCensusRequest About(const std::string& type) {
  v1::ShardCensusRequest request;
  request.set_type(type);
  return request;
}

}  // namespace

Census::Census(std::shared_ptr<const Catalog> catalog)
    : catalog_(std::move(catalog)) {
  SetReentrant(true);  // It asks itself, and nodes ask each other.
}

v1::ShardCensus Census::On(const v1::ShardCensusRequest& request) {
  v1::ShardCensus census;
  const auto directory = catalog_->Find(request.type());
  if (directory == nullptr) return census;
  const bool one = !request.id().empty();
  const int first = one ? directory->NumberOf(request.id()).value_or(0) : 0;
  const int end = one ? first + 1 : directory->shards().size();
  size_t room = request.id_limit();
  for (int id = first; id < end; ++id) {
    std::optional<size_t> count;
    std::vector<std::string> ids;
    directory->shards()[id]->WithResidents([&](Residents& residents) {
      count = residents.size();
      if (one && residents.Has(request.id())) ids = {request.id()};
      if (!one && room > 0) ids = residents.Ids(request.id_prefix(), room);
    });
    if (!count) continue;
    v1::ShardCensus::Shard& shard = *census.add_shards();
    shard.set_id(id);
    shard.set_entities(*count);
    room -= ids.size();
    for (std::string& entity : ids) shard.add_entity_ids(std::move(entity));
  }
  return census;
}

Census::Answers Census::AskAll(const v1::ShardCensusRequest& request,
                               const ClusterState& cluster) {
  Answers answers;
  for (const Member& member : cluster.view->members) {
    if (!cluster.IsReachable(member.id)) continue;
    const AnyRef peer = System().FromUri(absl::StrCat(
        "troupe://", System().name(), "@", member.address, "/system/", kName));
    answers.emplace_back(member.address,
                         peer.Ask<v1::ShardCensus>(request, kAnswerTimeout));
  }
  return answers;
}

Task<absl::StatusOr<std::map<int, Census::Found>>> Census::Gather(
    Answers answers) {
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
  if (const auto known = catalog_->EntityType(query.type); !known.ok()) {
    co_return known.status();
  }
  const auto found = co_await Gather(AskAll(About(query.type), query.cluster));
  if (!found.ok()) co_return found.status();
  std::vector<ShardInfo> shards;
  for (const auto& [id, entry] : *found) {
    shards.push_back({id, entry.node, entry.shard.entities()});
  }
  co_return shards;
}

Task<absl::StatusOr<std::vector<EntityInfo>>> Census::On(
    const ListEntities& query) {
  if (const auto known = catalog_->EntityType(query.type); !known.ok()) {
    co_return known.status();
  }
  v1::ShardCensusRequest request = About(query.type);
  request.set_id_limit(
      std::min<size_t>(query.limit, std::numeric_limits<uint32_t>::max()));
  request.set_id_prefix(query.id_prefix);
  const auto found = co_await Gather(AskAll(request, query.cluster));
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

Task<absl::StatusOr<EntityLocation>> Census::On(const Locate& query) {
  const auto directory = catalog_->EntityType(query.type);
  if (!directory.ok()) co_return directory.status();
  if (absl::Status valid = CheckEntityId(query.id); !valid.ok()) {
    co_return valid;
  }
  const absl::StatusOr<int> shard = (*directory)->NumberOf(query.id);
  if (!shard.ok()) co_return shard.status();
  v1::ShardCensusRequest request = About(query.type);
  request.set_id(query.id);
  const auto found = co_await Gather(AskAll(request, query.cluster));
  if (!found.ok()) co_return found.status();
  EntityLocation location = {.shard = *shard};
  for (const auto& [id, entry] : *found) {
    location.node = entry.node;
    location.running = !entry.shard.entity_ids().empty();
  }
  co_return location;
}

Task<absl::StatusOr<std::vector<SingletonInfo>>> Census::On(
    const ListSingletons& query) {
  std::map<std::string, Answers> asked;
  for (const auto& [type, directory] : catalog_->All()) {
    if (!IsSingleton(type)) continue;
    asked[std::string(SingletonName(type))] =
        AskAll(About(type), query.cluster);
  }
  std::vector<SingletonInfo> singletons;
  for (auto& [name, answers] : asked) {
    const auto found = co_await Gather(std::move(answers));
    if (!found.ok()) co_return found.status();
    singletons.push_back(
        {name, found->empty() ? "" : found->begin()->second.node});
  }
  co_return singletons;
}

}  // namespace troupe::sharding
