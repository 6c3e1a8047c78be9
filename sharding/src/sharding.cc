#include "troupe/sharding/sharding.h"

#include <map>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "sharding/src/catalog.h"
#include "sharding/src/census.h"
#include "sharding/src/driver.h"
#include "sharding/src/entity_host.h"
#include "sharding/src/intake.h"
#include "sharding/src/metrics.h"
#include "troupe/cluster/cluster.h"
#include "troupe/persistence/journal.h"

namespace troupe {
namespace sharding {
namespace {

// Followed by a name. From this term, members learn of each other's singletons.
constexpr std::string_view kSingletonTerm = "singleton ";
constexpr Duration kAgreementTimeout = std::chrono::seconds(10);

std::string Describe(std::string_view type) {
  return IsSingleton(type)
             ? std::string(kSingletonTerm).append(SingletonName(type))
             : std::string("entity type ").append(type);
}

// What all members that have these types must agree on.
Facts TermsOf(const std::vector<EntityType>& types) {
  Facts terms;
  for (const EntityType& type : types) {
    const std::string what = Describe(type.name);
    if (IsSingleton(type.name)) {
      terms[what] = "declared";
    } else {
      terms["shard count of " + what] = std::to_string(type.options.shards);
    }
    if (type.options.proxy_only) continue;
    terms["stored name of " + what] = StoredName(type);
    // Or a rename in a rolling restart would run each entity twice.
    terms["owner of the history " + StoredName(type)] = what;
  }
  return terms;
}

class RunningSharding final : public Sharding, private ClusterListener {
 public:
  RunningSharding(ActorSystem& system, Remote& remote, Cluster& cluster)
      : system_(system), remote_(remote), cluster_(cluster) {}

  ~RunningSharding() override {
    if (census_) {
      system_.Mount(std::string(kEntityPathPrefix), nullptr);
      system_.Mount(std::string(kSingletonPathPrefix), nullptr);
    }
    driver_.reset();
    const Lock lock(mutex_);
    hosts_.clear();
    census_.Stop();
    root_.Stop();
  }

  absl::Status Start(std::vector<EntityType> types,
                     std::vector<SingletonType> singletons) {
    absl::StatusOr<AnyRef> census =
        system_.SpawnSystem(Props::Of<Census>(catalog_), Census::kName);
    if (!census.ok()) return census.status();
    census_ = census->As<Census>();
    driver_.emplace(remote_, inbox_);
    absl::Status added = AddWith(std::move(types), std::move(singletons),
                                 [this](const Facts& terms) {
                                   for (const auto& [key, value] : terms)
                                     cluster_.DeclareTerm(key, value);
                                   return absl::OkStatus();
                                 });
    if (!added.ok()) return added;

    // Nothing fails from here on, so the cluster keeps no dead listener.
    StartDesk(system_);
    metrics_ = system_.metrics().Add([catalog = catalog_](MetricWriter& out) {
      WriteMetrics(*catalog, out);
    });
    cluster_.AddListener(this);
    cluster_.AddListener(&*driver_);
    system_.Mount(std::string(kEntityPathPrefix),
                  [catalog = catalog_](std::string_view path) {
                    return catalog->ResolveEntity(path);
                  });
    system_.Mount(
        std::string(kSingletonPathPrefix),
        [catalog = catalog_](std::string_view path) {
          return catalog->Singleton(path.substr(kSingletonPathPrefix.size()));
        });
    return absl::OkStatus();
  }

  absl::Status Add(std::vector<EntityType> types,
                   std::vector<SingletonType> singletons) override {
    return AddWith(std::move(types), std::move(singletons),
                   [this](const Facts& terms) {
                     return cluster_.Redeclare({}, terms, kAgreementTimeout);
                   });
  }

  AnyEntities Of(std::string_view type) override {
    const absl::StatusOr<Catalog::Entry> found = catalog_->EntityType(type);
    if (found.ok()) return AnyEntities(*found);
    return AnyEntities(std::make_shared<Directory>(
        system_.Share(), std::string(type), found.status()));
  }

  AnyRef Singleton(std::string_view name) override {
    absl::StatusOr<AnyRef> found = catalog_->Singleton(name);
    if (found.ok()) return *std::move(found);
    return Unreachable(system_.Share(),
                       std::string(kSingletonPathPrefix) + PercentEncode(name),
                       found.status());
  }

  std::vector<std::string> Types() const override {
    std::vector<std::string> names;
    for (const EntityTypeStats& stats : Stats()) names.push_back(stats.type);
    return names;
  }

  std::vector<EntityTypeStats> Stats() const override {
    std::vector<EntityTypeStats> all;
    for (const auto& [type, directory] : catalog_->All()) {
      const TypeContext& context = directory->context();
      if (context.singleton) continue;
      all.push_back({type, context.hosted, context.live, context.buffered});
    }
    return all;
  }

  Future<std::vector<ShardInfo>> ListShards(std::string_view type) override {
    return census_.Ask(Census::ListShards{std::string(type), cluster_.state()});
  }

  Future<std::vector<EntityInfo>> ListEntities(
      std::string_view type, size_t limit,
      std::string_view id_prefix) override {
    return census_.Ask(Census::ListEntities{std::string(type), cluster_.state(),
                                            limit, std::string(id_prefix)});
  }

  Future<EntityLocation> Locate(std::string_view type,
                                std::string_view id) override {
    return census_.Ask(
        Census::Locate{std::string(type), cluster_.state(), std::string(id)});
  }

  Future<std::vector<SingletonInfo>> ListSingletons() override {
    return census_.Ask(Census::ListSingletons{cluster_.state()});
  }

 private:
  // Routes to the singletons that only other members have.
  void OnView(const std::shared_ptr<const View>& view, MemberId) override {
    std::set<std::string_view> names;
    for (const Member& member : view->members) {
      for (auto term = member.terms.lower_bound(kSingletonTerm);
           term != member.terms.end() &&
           term->first.starts_with(kSingletonTerm);
           ++term) {
        names.insert(
            std::string_view(term->first).substr(kSingletonTerm.size()));
      }
    }
    const Lock lock(mutex_);
    for (const std::string_view name : names) {
      if (hosts_.contains(SingletonTypeName(name))) continue;
      Install({SingletonTypeName(name), FolderProps(),
               ToEntityOptions({.proxy_only = true})});
    }
  }

  absl::Status AddWith(std::vector<EntityType> types,
                       std::vector<SingletonType> singletons,
                       absl::FunctionRef<absl::Status(const Facts&)> agree) {
    absl::Status status;
    for (const EntityType& type : types) {
      status.Update(CheckEntityType(type.name, type.options));
    }
    for (SingletonType& singleton : singletons) {
      status.Update(CheckSingleton(singleton.name, singleton.options));
      types.push_back({SingletonTypeName(singleton.name),
                       std::move(singleton.props),
                       ToEntityOptions(singleton.options)});
    }
    if (!status.ok() || types.empty()) return status;

    const Lock adding(adding_);
    status = CheckNew(types);
    if (status.ok()) status = MakeRoot();
    if (status.ok()) status = agree(TermsOf(types));
    if (!status.ok()) return status;
    for (EntityType& type : types) {
      added_[type.name] = type.options.proxy_only ? "" : StoredName(type);
      const Lock lock(mutex_);
      Install(std::move(type));
    }
    return absl::OkStatus();
  }

  absl::Status CheckNew(const std::vector<EntityType>& types) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(adding_) {
    std::map<std::string, std::string> all = added_;
    for (const EntityType& type : types) {
      const auto refuse = [&](const std::string& fault) {
        return absl::InvalidArgumentError(Describe(type.name) + fault);
      };
      if (all.contains(type.name)) return refuse(" is declared twice");
      std::string& stored = all[type.name];
      if (type.options.proxy_only) continue;
      for (const auto& [other, name] : all) {
        if (name != StoredName(type)) continue;
        return refuse(" would share its history with " + Describe(other) +
                      ": see stored_as");
      }
      stored = StoredName(type);
      if (NeedsRegistry(type) && !Journal::Of(system_).ok()) {
        return refuse(" needs a journal, for remembered entities or reminders");
      }
    }
    return absl::OkStatus();
  }

  absl::Status MakeRoot() {
    const Lock lock(mutex_);
    if (root_) return absl::OkStatus();
    absl::StatusOr<AnyRef> root = system_.TrySpawn(FolderProps(), "sharding");
    if (root.ok()) root_ = *root;
    return root.status();
  }

  void Install(EntityType type) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::unique_ptr<EntityHost>& host = hosts_[type.name];
    if (host == nullptr) {
      host = std::make_unique<EntityHost>(
          std::shared_ptr<TypeContext>(new TypeContext{
              system_.Share(), type, [inbox = inbox_] { inbox->Wake(); }}),
          remote_);
      catalog_->Add(host->directory());
    }
    driver_->Declare(*host, std::move(type), root_);
  }

  ActorSystem& system_;
  Remote& remote_;
  Cluster& cluster_;
  const std::shared_ptr<Catalog> catalog_ = std::make_shared<Catalog>();
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  Ref<Census> census_;
  std::optional<Driver> driver_;
  Metrics::Handle metrics_;

  // Held while Add() waits for the membership thread, which takes `mutex_`.
  Mutex adding_;
  // The stored name of each type that Add() took, or nothing for a proxy.
  std::map<std::string, std::string> added_ ABSL_GUARDED_BY(adding_);

  Mutex mutex_;
  AnyRef root_ ABSL_GUARDED_BY(mutex_);  // /user/sharding
  std::map<std::string, std::unique_ptr<EntityHost>> hosts_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace
}  // namespace sharding

absl::StatusOr<std::unique_ptr<Sharding>> Sharding::Create(
    ActorSystem& system, Remote& remote, Cluster& cluster,
    std::vector<EntityType> types, std::vector<SingletonType> singletons) {
  auto running =
      std::make_unique<sharding::RunningSharding>(system, remote, cluster);
  if (absl::Status started =
          running->Start(std::move(types), std::move(singletons));
      !started.ok()) {
    return started;
  }
  return running;
}

}  // namespace troupe
