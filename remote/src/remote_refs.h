// References that lead to another node.
#ifndef TROUPE_REMOTE_SRC_REMOTE_REFS_H_
#define TROUPE_REMOTE_SRC_REMOTE_REFS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "remote/src/link.h"
#include "troupe/core/recipient.h"

namespace troupe::remote_internal {

// An actor's path, or a service and a key, on another node.
class RemoteRef final : public Recipient {
 public:
  RemoteRef(std::shared_ptr<Link> link, std::string target,
            std::string key = "")
      : Recipient(Kind::kAddressed),
        link_(std::move(link)),
        target_{std::move(target)},
        key_(std::move(key)) {}

  Receipt Send(std::string_view key, Message message) {
    return link_->Send({.target = &target_, .key = key}, std::move(message));
  }
  AnyRef WithKey(std::string_view key) const {
    return AnyRef(MakeRef<RemoteRef>(link_, target_.name, std::string(key)));
  }

  Receipt Deliver(Message message) override {
    return Send(key_, std::move(message));
  }
  std::string Path() const override {
    return link_->UriOf(TargetPath(target_.name, key_));
  }
  ActorSystem* System() const override;
  void Stop() override;
  void AddWatcher(const AnyRef& watcher) override;
  void RemoveWatcher(const AnyRef& watcher) override;

 private:
  const std::shared_ptr<Link> link_;
  Target target_;
  const std::string key_;
};

// The sender of an ask that another node made.
class RemoteAsker final : public Asker {
 public:
  RemoteAsker(std::shared_ptr<Link> link, uint64_t id, Instant now,
              Duration timeout)
      : Asker(timeout),
        link_(std::move(link)),
        id_(id),
        deadline_(now + timeout) {}

  Receipt Deliver(Message message) override;
  std::string Path() const override { return "/temp/ask@" + link_->address(); }
  ActorSystem* System() const override;
  bool Finished() const override;

 private:
  const std::shared_ptr<Link> link_;
  const uint64_t id_;
  const Instant deadline_;
  std::atomic<bool> answered_ = false;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_REMOTE_REFS_H_
