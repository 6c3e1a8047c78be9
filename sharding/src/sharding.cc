#include "troupe/sharding/sharding.h"

#include <set>
#include <utility>

#include "sharding/src/census.h"
#include "sharding/src/driver.h"
#include "sharding/src/entity_host.h"
#include "troupe/cluster/cluster.h"

namespace troupe {
namespace sharding {
namespace {

absl::Status CheckTypes(const std::vector<EntityType>& types) {
  std::set<std::string_view> names;
  for (const EntityType& type : types) {
    absl::Status valid = CheckEntityType(type.name, type.options);
    if (!valid.ok()) return valid;
    if (!names.insert(type.name).second) {
      return absl::InvalidArgumentError("entity type " + type.name +
                                        " is declared twice");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<AnyRef> ResolveEntity(const Directories& directories,
                                     std::string_view path) {
  path.remove_prefix(kEntityPathPrefix.size());
  const size_t slash = path.find('/');
  if (slash == path.npos || slash != path.rfind('/')) {
    return absl::InvalidArgumentError(
        "an entity's path is /entity/TYPE/ID, with any '/' in the id as %2F");
  }
  const std::string_view type = path.substr(0, slash);
  const auto directory = directories.find(type);
  if (directory == directories.end()) return UnknownType(type, directories);
  const absl::StatusOr<std::string> id = PercentDecode(path.substr(slash + 1));
  if (!id.ok()) return id.status();
  if (absl::Status valid = CheckEntityId(*id); !valid.ok()) return valid;
  return directory->second->Get(*id);
}

class RunningSharding final : public Sharding {
 public:
  RunningSharding(ActorSystem& system, Cluster& cluster)
      : system_(system), cluster_(cluster) {}

  ~RunningSharding() override {
    if (driver_) system_.Mount(std::string(kEntityPathPrefix), nullptr);
    driver_.reset();
    hosts_.clear();
    census_.Stop();
    root_.Stop();
  }

  absl::Status Start(Remote& remote, std::vector<EntityType> types) {
    const auto inbox = std::make_shared<Inbox>();
    if (absl::Status added = AddTypes(remote, std::move(types), inbox);
        !added.ok()) {
      return added;
    }
    absl::StatusOr<AnyRef> census =
        system_.SpawnSystem(Props::Of<Census>(directories_), Census::kName);
    if (!census.ok()) return census.status();
    census_ = census->As<Census>();

    // Nothing fails from here on, so the cluster keeps no dead listener.
    std::vector<EntityHost*> hosts;
    for (const auto& host : hosts_) {
      const EntityType& type = host->directory()->context().type;
      cluster_.DeclareTerm("shard count of entity type " + type.name,
                           std::to_string(type.options.shards));
      hosts.push_back(host.get());
    }
    cluster_.AddListener(&driver_.emplace(remote, inbox, std::move(hosts)));
    system_.Mount(std::string(kEntityPathPrefix),
                  [directories = directories_](std::string_view path) {
                    return ResolveEntity(directories, path);
                  });
    return absl::OkStatus();
  }

  AnyEntities Of(std::string_view type) override {
    const auto found = directories_.find(type);
    if (found != directories_.end()) return AnyEntities(found->second);
    return AnyEntities(std::make_shared<Directory>(
        system_.Share(), std::string(type), UnknownType(type, directories_)));
  }

  std::vector<std::string> Types() const override {
    std::vector<std::string> names;
    for (const auto& [name, directory] : directories_) names.push_back(name);
    return names;
  }

  Future<std::vector<ShardInfo>> ListShards(std::string_view type) override {
    return census_.Ask(Census::ListShards{std::string(type), cluster_.state()});
  }

  Future<std::vector<EntityInfo>> ListEntities(std::string_view type,
                                               size_t limit) override {
    return census_.Ask(
        Census::ListEntities{std::string(type), cluster_.state(), limit});
  }

 private:
  absl::Status AddTypes(Remote& remote, std::vector<EntityType> types,
                        const std::shared_ptr<Inbox>& inbox) {
    if (types.empty()) return absl::OkStatus();
    absl::StatusOr<AnyRef> root = system_.TrySpawn(FolderProps(), "sharding");
    if (!root.ok()) return root.status();
    root_ = *std::move(root);
    for (EntityType& type : types) {
      const std::string name = type.name;
      absl::StatusOr<AnyRef> folder = SpawnFolder(root_, name);
      if (!folder.ok()) return folder.status();
      const std::shared_ptr<TypeContext> context(new TypeContext{
          system_.Share(), std::move(type), [inbox] { inbox->Wake(); }});
      hosts_.push_back(
          std::make_unique<EntityHost>(context, remote, *std::move(folder)));
      directories_[name] = hosts_.back()->directory();
    }
    return absl::OkStatus();
  }

  ActorSystem& system_;
  Cluster& cluster_;
  AnyRef root_;  // /user/sharding
  Ref<Census> census_;
  Directories directories_;
  std::vector<std::unique_ptr<EntityHost>> hosts_;
  std::optional<Driver> driver_;
};

}  // namespace
}  // namespace sharding

absl::StatusOr<std::unique_ptr<Sharding>> Sharding::Create(
    ActorSystem& system, Remote& remote, Cluster& cluster,
    std::vector<EntityType> types) {
  absl::Status status = sharding::CheckTypes(types);
  if (!status.ok()) return status;
  auto running = std::make_unique<sharding::RunningSharding>(system, cluster);
  status = running->Start(remote, std::move(types));
  if (!status.ok()) return status;
  return running;
}

}  // namespace troupe
