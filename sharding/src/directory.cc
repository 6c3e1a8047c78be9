#include "sharding/src/directory.h"

#include <utility>

#include "troupe/core/internal/exception.h"

namespace troupe::sharding {
namespace {

class EntityRecipient final : public Recipient {
 public:
  EntityRecipient(Shard& shard, std::string_view id)
      : Recipient(Kind::kAddressed), shard_(&shard), id_(id) {}

  Receipt Deliver(Message message) override {
    return shard_->Send(id_, std::move(message));
  }
  std::string Path() const override { return shard_->context().PathOf(id_); }
  ActorSystem* System() const override {
    return shard_->context().system.get();
  }

 private:
  const RefPtr<Shard> shard_;
  const std::string id_;
};

// Stands for an entity that cannot exist.
class InvalidRecipient final : public Recipient {
 public:
  InvalidRecipient(std::shared_ptr<ActorSystem> system, std::string path,
                   absl::Status error)
      : Recipient(Kind::kAddressed),
        system_(std::move(system)),
        path_(std::move(path)),
        error_(std::move(error)) {}

  Receipt Deliver(Message message) override {
    return system_->ReportDeadLetter(std::move(message), path_,
                                     absl::IsNotFound(error_)
                                         ? DeadLetterReason::kNoRecipient
                                         : DeadLetterReason::kInvalid,
                                     std::string(error_.message()));
  }
  std::string Path() const override { return path_; }
  ActorSystem* System() const override { return system_.get(); }
  bool Finished() const override { return true; }

 private:
  const std::shared_ptr<ActorSystem> system_;
  const std::string path_;
  const absl::Status error_;
};

}  // namespace

AnyRef Unreachable(std::shared_ptr<ActorSystem> system, std::string path,
                   absl::Status error) {
  return AnyRef(MakeRef<InvalidRecipient>(std::move(system), std::move(path),
                                          std::move(error)));
}

Directory::Directory(std::shared_ptr<TypeContext> context)
    : system_(context->system),
      type_(context->type.name),
      shard_of_(context->type.options.shard_of),
      singleton_(context->singleton) {
  for (int i = 0; i < context->type.options.shards; ++i) {
    shards_.push_back(MakeRef<Shard>(context));
  }
}

Directory::Directory(std::shared_ptr<ActorSystem> system, std::string type,
                     absl::Status error)
    : system_(std::move(system)),
      type_(std::move(type)),
      error_(std::move(error)) {}

absl::StatusOr<int> Directory::NumberOf(std::string_view id) const {
  if (singleton_ && id != SingletonName(type_)) [[unlikely]] {
    return absl::InvalidArgumentError(
        "a singleton is the only one of its type");
  }
  if (shards_.size() == 1) return 0;
  if (shard_of_) return CustomNumberOf(id);
  return HashEntityId(id) % shards_.size();
}

// Outsiders choose ids, and so what the function is given.
absl::StatusOr<int> Directory::CustomNumberOf(std::string_view id) const {
  try {
    return shard_of_(id) % shards_.size();
  } catch (...) {
    return absl::InvalidArgumentError(
        "the shard function threw: " +
        internal::Describe(std::current_exception()));
  }
}

AnyRef Directory::Get(std::string_view id) const {
  if (!error_.ok()) return Invalid(id, error_);
  if (const absl::Status valid = CheckEntityId(id); !valid.ok()) {
    return Invalid(id, valid);
  }
  const absl::StatusOr<int> number = NumberOf(id);
  if (!number.ok()) return Invalid(id, number.status());
  return AnyRef(MakeRef<EntityRecipient>(*shards_[*number], id));
}

AnyRef Directory::Invalid(std::string_view id,
                          const absl::Status& error) const {
  constexpr size_t kShownBytes = 64;
  return Unreachable(system_,
                     std::string(kEntityPathPrefix) + PercentEncode(type_) +
                         "/" + PercentEncode(id.substr(0, kShownBytes)),
                     error);
}

Receipt Directory::Receive(std::string_view key, Message message) const {
  const std::optional<Shard::Key> parsed = Shard::Key::Parse(key);
  if (!parsed) {
    return Invalid(key, absl::InvalidArgumentError(
                            "another node sent a malformed entity id"))
        .Deliver(std::move(message));
  }
  const absl::StatusOr<int> number = NumberOf(parsed->id);
  if (!number.ok())
    return Invalid(parsed->id, number.status()).Deliver(std::move(message));
  return shards_[*number]->Receive(*parsed, std::move(message));
}

}  // namespace troupe::sharding

namespace troupe {

AnyRef AnyEntities::Get(std::string_view id) const {
  return directory_->Get(id);
}

}  // namespace troupe
