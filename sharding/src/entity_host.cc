#include "sharding/src/entity_host.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "troupe/remote/remote.h"
#include "troupe/v1/sharding.pb.h"

namespace troupe::sharding {
namespace {

constexpr Duration kMinSweepInterval = std::chrono::milliseconds(1);

class Folder : public Actor {};

class FolderHost final : public Host {
 public:
  FolderHost() : Host(nullptr) {}
  void OnStopped(const AnyRef&,
                 absl::FunctionRef<std::vector<Message>()>) override {}
};

// It fails only if the system is shutting down, and then so do the entities.
AnyRef SpawnFolder(const AnyRef& parent, std::string_view name) {
  return MakeRef<FolderHost>()
      ->Spawn(parent, FolderProps(), name)
      .value_or(parent);
}

}  // namespace

Props FolderProps() { return Props::Of<Folder>(); }

EntityHost::EntityHost(std::shared_ptr<TypeContext> context, Remote& remote)
    : context_(*context),
      directory_(std::make_shared<Directory>(std::move(context))),
      remote_(remote),
      service_("entity/" + context_.type.name),
      shard_folders_(directory_->shards().size()) {
  context_.directory = directory_;
  remote_.Serve(service_,
                [directory = directory_](
                    const std::string&, std::string_view key, Message message) {
                  return directory->Receive(key, std::move(message));
                });
}

EntityHost::~EntityHost() {
  remote_.Serve(service_, nullptr);
  for (const RefPtr<Shard>& shard : directory_->shards()) shard->Shutdown();
}

void EntityHost::MakeFolder(const AnyRef& root) {
  folder_ = SpawnFolder(root, context_.type.name);
}

void EntityHost::OpenRemote(int shard, const Member& owner, uint64_t view) {
  at(shard).OpenRemote(remote_.OpenChannel(owner.address, service_), view);
}

void EntityHost::Start(int shard, std::string parcel, uint64_t view) {
  v1::ShardParcel parsed;
  if (!parsed.ParseFromString(parcel)) {
    ReportLostState(shard, "it arrived damaged");
    parsed.Clear();
  }
  SavedStates states;
  states.reserve(parsed.entities_size());
  for (v1::ShardParcel::Entity& entity : *parsed.mutable_entities()) {
    states.emplace(std::move(*entity.mutable_id()),
                   std::move(*entity.mutable_state()));
  }

  AnyRef& folder = shard_folders_[shard];
  if (!folder) folder = SpawnFolder(folder_, std::to_string(shard));
  at(shard).Start(
      MakeRef<Residents>(directory_->shards()[shard], shard, folder, lease_),
      std::move(states), view);
}

std::optional<std::string> EntityHost::Release(int shard) {
  std::optional<SavedStates> states = at(shard).GiveUp();
  if (!states) return std::nullopt;
  v1::ShardParcel parcel;
  for (auto& [id, state] : *states) {
    v1::ShardParcel::Entity& entity = *parcel.add_entities();
    entity.set_id(id);
    entity.set_state(std::move(state));
  }
  if (parcel.ByteSizeLong() > std::numeric_limits<int>::max()) {
    ReportLostState(shard, "it is over the limit of 2 GiB; use more shards");
    return "";
  }
  return parcel.SerializeAsString();
}

void EntityHost::ReportLostState(int shard, const std::string& cause) const {
  context_.system->log().Write(
      LogLevel::kError, "sharding",
      "shard " + std::to_string(shard) + " of " + context_.type.name +
          " moves without its in-memory state: " + cause);
}

Duration EntityHost::Sweep() { return std::min(ExpireAsks(), Passivate()); }

Duration EntityHost::ExpireAsks() {
  const Instant now = context_.system->Now();
  if (now >= context_.next_expiry.load()) {
    context_.next_expiry = Instant::max();
    for (const RefPtr<Shard>& shard : directory_->shards()) {
      shard->ExpireAsks(now);
    }
  }
  const Instant next = context_.next_expiry;
  return next == Instant::max() ? kForever : next - now;
}

Duration EntityHost::Passivate() {
  const EntityOptions& options = context_.type.options;
  if (options.max_entities != 0 && context_.live > options.max_entities) {
    PassivateExcess();
  }
  const Duration idle = context_.passivate_after();
  if (idle == kForever) return kForever;
  const Instant now = context_.system->Now();
  if (now >= next_sweep_) {
    PassivateBefore(now - idle);
    next_sweep_ = now + std::max(idle / 4, kMinSweepInterval);
  }
  return next_sweep_ - now;
}

void EntityHost::PassivateBefore(Instant limit) {
  for (const RefPtr<Shard>& shard : directory_->shards()) {
    shard->WithResidents(
        [&](Residents& residents) { residents.Passivate(limit); });
  }
}

void EntityHost::PassivateExcess() {
  std::vector<Instant> uses;
  for (const RefPtr<Shard>& shard : directory_->shards()) {
    shard->WithResidents(
        [&](Residents& residents) { residents.AddLastUses(uses); });
  }
  // Going a little below the limit spreads this scan over many starts.
  const size_t limit = context_.type.options.max_entities;
  const size_t kept = limit - limit / 16;
  if (uses.size() <= kept) return;
  const auto last_to_go = uses.end() - kept - 1;
  std::nth_element(uses.begin(), last_to_go, uses.end());
  PassivateBefore(*last_to_go + Duration(1));
}

}  // namespace troupe::sharding
