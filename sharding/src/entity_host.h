#ifndef TROUPE_SHARDING_SRC_ENTITY_HOST_H_
#define TROUPE_SHARDING_SRC_ENTITY_HOST_H_

#include <memory>
#include <string>
#include <vector>

#include "sharding/src/directory.h"
#include "sharding/src/shard_host.h"

namespace troupe {
class Remote;
}  // namespace troupe

namespace troupe::sharding {

// Starts an actor that only gives its children a path and a supervisor.
absl::StatusOr<AnyRef> SpawnFolder(const AnyRef& parent, std::string_view name);
Props FolderProps();

// Carries out a region's commands for one entity type, and passivates its
// entities. Only the sharding thread uses it, but for directory().
class EntityHost final : public ShardHost {
 public:
  // Shards run as children of `folder`.
  EntityHost(std::shared_ptr<TypeContext> context, Remote& remote,
             AnyRef folder);
  ~EntityHost();

  const std::shared_ptr<const Directory>& directory() const {
    return directory_;
  }

  // Shards that start from now on run behind this.
  void SetLease(std::shared_ptr<Gate> lease) { lease_ = std::move(lease); }

  // Stops the entities that are idle or too many, and returns how soon it
  // should be called again.
  Duration Passivate();

  void OpenRemote(int shard, const Member& owner, uint64_t view) override;
  void OpenLocal(int shard) override { at(shard).OpenLocal(); }
  void Close(int shard) override { at(shard).Close(); }
  void Refuse(int shard) override { at(shard).Refuse(); }
  bool TakeUsed(int shard) override { return at(shard).TakeUsed(); }
  bool Buffering() const override { return context_.buffered > 0; }
  bool CanStart(int shard) override { return at(shard).CanStart(); }
  void Start(int shard, std::string parcel, uint64_t view) override;
  void Drain(int shard) override { at(shard).Drain(); }
  void Resume(int shard) override { at(shard).Resume(); }
  std::optional<std::string> Release(int shard) override;
  void Discard(int shard) override { at(shard).Discard(); }

 private:
  Shard& at(int shard) const { return *directory_->shards()[shard]; }
  void ReportLostState(int shard, const std::string& cause) const;
  void PassivateBefore(Instant limit);
  void PassivateExcess();

  TypeContext& context_;
  const std::shared_ptr<const Directory> directory_;
  Remote& remote_;
  const std::string service_;
  const AnyRef folder_;
  std::vector<AnyRef> shard_folders_;  // Each made at its first use.
  std::shared_ptr<Gate> lease_;
  Instant next_sweep_ = Instant::min();
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_ENTITY_HOST_H_
