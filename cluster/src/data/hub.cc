#include "cluster/src/data/hub.h"

#include <chrono>
#include <utility>

#include "cluster/src/data/layout.h"

namespace troupe::data {
namespace {

// A subscriber with this much mail gets one brief notice in each interval.
constexpr size_t kBusyDepth = 256;
constexpr std::chrono::milliseconds kBusyInterval(500);

// It is the only word of the change, so even a full mailbox must take it.
void Tell(const AnyRef& subscriber, const std::string& key,
          const Change& change) {
  DataChanged notice{key, change.deleted};
  if (!change.deleted) {
    notice.members.assign(change.members.begin(), change.members.end());
  }
  Message message = Message::Of(std::move(notice));
  message.MarkEssential();
  subscriber.Deliver(std::move(message));
}

}  // namespace

void Hub::Open(Remote& remote, Duration prune_after) {
  replica().Open(remote, {.service = "data", .prune_after = prune_after},
                 std::bind_front(&Hub::OnNews, this));
  Mount();
}

void Hub::Close() {
  Unmount();
  replica().Close();
  Lock lock(mutex_);
  subscriptions_.clear();
  keys_.clear();
}

absl::Status Hub::Subscribe(const std::string& key, const AnyRef& subscriber) {
  if (absl::Status valid = CheckName("key", key); !valid.ok()) return valid;
  if (!subscriber) return absl::InvalidArgumentError("the subscriber is empty");
  {
    const DeferDeadLetters defer;
    Lock lock(mutex_);
    bool exists = false;
    Change present;
    const absl::Status watched = replica().Read([&](Database& database) {
      database.Watch(key);
      const auto* value = database.store().Resolve(key);
      exists = value != nullptr;
      present.deleted = exists && TypeOf(value->first).empty();
      return absl::OkStatus();
    });
    if (!watched.ok()) return watched;
    subscriptions_[key].try_emplace(subscriber);
    keys_[subscriber].insert(key);
    if (exists) Notify(key, subscriber, present);
  }
  subscriber.recipient()->AddWatcher(self());
  return absl::OkStatus();
}

void Hub::Unsubscribe(const std::string& key, const AnyRef& subscriber) {
  Lock lock(mutex_);
  const auto keys = keys_.find(subscriber);
  if (keys == keys_.end() || keys->second.erase(key) == 0) return;
  if (keys->second.empty()) keys_.erase(keys);
  Remove(key, subscriber);
}

void Hub::OnTerminated(const AnyRef& actor) {
  Lock lock(mutex_);
  const auto keys = keys_.extract(actor);
  if (keys.empty()) return;
  for (const std::string& key : keys.mapped()) Remove(key, actor);
}

void Hub::Remove(const std::string& key, const AnyRef& subscriber) {
  subscriptions_[key].erase(subscriber);
  if (!subscriptions_[key].empty()) return;
  subscriptions_.erase(key);
  replica()
      .Read([&](Database& database) {
        database.Unwatch(key);
        return absl::OkStatus();
      })
      .IgnoreError();
}

void Hub::OnNews(const Replica::News& news) {
  if (news.changes.empty()) return;
  const DeferDeadLetters defer;
  Lock lock(mutex_);
  for (const auto& [key, change] : news.changes) {
    const auto found = subscriptions_.find(key);
    if (found == subscriptions_.end()) continue;
    for (const auto& entry : found->second) Notify(key, entry.first, change);
  }
}

void Hub::Notify(const std::string& key, const AnyRef& subscriber,
                 const Change& change) {
  Subscription& subscription = subscriptions_[key].at(subscriber);
  subscription.deleted = change.deleted;
  if (subscription.owed) return;
  if (subscriber.recipient()->Depth() < kBusyDepth) {
    return Tell(subscriber, key, change);
  }
  subscription.owed = true;
  System()->After(kBusyInterval, [hub = RefPtr(this), key, subscriber] {
    hub->PayNotice(key, subscriber);
  });
}

void Hub::PayNotice(const std::string& key, const AnyRef& subscriber) {
  const DeferDeadLetters defer;
  Lock lock(mutex_);
  const auto keys = keys_.find(subscriber);
  if (keys == keys_.end() || !keys->second.contains(key)) return;
  Subscription& subscription = subscriptions_[key].at(subscriber);
  subscription.owed = false;
  Tell(subscriber, key, {.deleted = subscription.deleted});
}

}  // namespace troupe::data
