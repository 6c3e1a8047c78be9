#ifndef TROUPE_SHARDING_SRC_DIRECTORY_H_
#define TROUPE_SHARDING_SRC_DIRECTORY_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sharding/src/shard.h"
#include "sharding/src/type_context.h"

namespace troupe::sharding {

// Finds the shard of each entity of one type. Immutable.
class Directory {
 public:
  explicit Directory(std::shared_ptr<TypeContext> context);
  // For a type that this node lacks: every reference fails with `error`.
  Directory(std::shared_ptr<ActorSystem> system, std::string type,
            absl::Status error);

  AnyRef Get(std::string_view id) const;

  // The number of the entity's shard, or why no entity can have that id.
  absl::StatusOr<int> NumberOf(std::string_view id) const;

  // Takes a message from another node.
  Receipt Receive(std::string_view key, Message message) const;

  const std::vector<RefPtr<Shard>>& shards() const { return shards_; }
  TypeContext& context() const { return shards_[0]->context(); }

 private:
  absl::StatusOr<int> CustomNumberOf(std::string_view id) const;
  AnyRef Invalid(std::string_view id, const absl::Status& error) const;

  const std::shared_ptr<ActorSystem> system_;
  const std::string type_;
  const absl::Status error_;
  const ShardFunction shard_of_;
  const bool singleton_ = false;
  std::vector<RefPtr<Shard>> shards_;
};

// A reference whose messages become dead letters that give `error`.
AnyRef Unreachable(std::shared_ptr<ActorSystem> system, std::string path,
                   absl::Status error);

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_DIRECTORY_H_
