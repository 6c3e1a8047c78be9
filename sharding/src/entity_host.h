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

// An actor that only gives its children a path and a supervisor.
Props FolderProps();

// Carries out a region's commands for one entity type, and passivates its
// entities. Only the sharding thread uses it, but for directory().
class EntityHost final : public ShardHost {
 public:
  EntityHost(std::shared_ptr<TypeContext> context, Remote& remote);
  ~EntityHost();

  const std::shared_ptr<const Directory>& directory() const {
    return directory_;
  }

  // Call it before any shard starts: they run under a child of `root`.
  void MakeFolder(const AnyRef& root);

  // Shards that start from now on run behind this.
  void SetLease(std::shared_ptr<Gate> lease) { lease_ = std::move(lease); }

  // Gives a singleton that has only routed so far its true definition.
  void Redefine(const EntityType& type) { at(0).Redefine(type); }

  // Stops the entities that are idle or too many, and fails buffered asks that
  // are about to time out. Returns how soon it should be called again.
  Duration Sweep();

  void OpenRemote(int shard, const Member& owner, uint64_t view) override;
  void OpenLocal(int shard) override { at(shard).OpenLocal(); }
  void SetNarrow(int shard, bool narrow) override {
    at(shard).SetNarrow(narrow);
  }
  uint64_t EntityAsks() const override { return context_.entity_asks; }
  void Close(int shard) override { at(shard).Close(); }
  void Refuse(int shard) override { at(shard).Refuse(); }
  bool TakeUsed(int shard) override { return at(shard).TakeUsed(); }
  bool Buffering() const override { return context_.buffered > 0; }
  size_t Entities() const override { return context_.live; }
  bool CanStart(int shard) override { return at(shard).CanStart(); }
  void Start(int shard, std::string parcel, uint64_t view) override;
  void Drain(int shard) override { at(shard).Drain(); }
  void Resume(int shard) override { at(shard).Resume(); }
  std::optional<std::string> Release(int shard) override;
  void Discard(int shard) override { at(shard).Discard(); }

 private:
  Shard& at(int shard) const { return *directory_->shards()[shard]; }
  void ReportLostState(int shard, const std::string& cause) const;
  Duration ExpireAsks();
  Duration Passivate();
  void PassivateBefore(Instant limit);
  void PassivateExcess();

  TypeContext& context_;
  const std::shared_ptr<const Directory> directory_;
  Remote& remote_;
  const std::string service_;
  AnyRef folder_;
  std::vector<AnyRef> shard_folders_;  // Each made at its first use.
  std::shared_ptr<Gate> lease_;
  Instant next_sweep_ = Instant::min();
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_ENTITY_HOST_H_
