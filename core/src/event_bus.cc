#include "troupe/core/event_bus.h"

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "troupe/core/mutex.h"

namespace troupe {

// Watches its subscribers, to forget those that stop.
class EventBus::Channels final : public Recipient {
 public:
  using Key = std::pair<const MessageType*, std::string>;
  using Snapshot = std::shared_ptr<const std::vector<AnyRef>>;

  void Add(const Key& key, const AnyRef& subscriber) {
    {
      Lock lock(mutex_);
      if (cleared_) return;
      Channel& channel = channels_[key];
      channel.subscribers.insert(subscriber);
      channel.snapshot = nullptr;
      keys_[subscriber].insert(key);
    }
    subscriber.recipient()->AddWatcher(AnyRef(RefPtr(this)));
  }

  void Remove(const Key& key, const AnyRef& subscriber) {
    Lock lock(mutex_);
    const auto keys = keys_.find(subscriber);
    if (keys == keys_.end() || keys->second.erase(key) == 0) return;
    if (keys->second.empty()) keys_.erase(keys);
    Leave(key, subscriber);
  }

  // Publishers share it until the channel changes.
  Snapshot Subscribers(const Key& key) {
    Lock lock(mutex_);
    const auto found = channels_.find(key);
    if (found == channels_.end()) return nullptr;
    Channel& channel = found->second;
    if (!channel.snapshot) {
      channel.snapshot = std::make_shared<const std::vector<AnyRef>>(
          channel.subscribers.begin(), channel.subscribers.end());
    }
    return channel.snapshot;
  }

  void Clear() {
    // Released outside the lock.
    decltype(keys_) keys;
    Lock lock(mutex_);
    cleared_ = true;
    keys.swap(keys_);
    channels_.clear();
  }

  void OnTerminated(const AnyRef& subscriber) override {
    Lock lock(mutex_);
    const auto keys = keys_.extract(subscriber);
    if (!keys) return;
    for (const Key& key : keys.mapped()) Leave(key, subscriber);
  }

  Receipt Deliver(Message) override { return Receipt::Refused(); }
  std::string Path() const override { return "/system/events"; }
  ActorSystem* System() const override { return nullptr; }

 private:
  struct Channel {
    absl::flat_hash_set<AnyRef> subscribers;
    Snapshot snapshot;
  };

  void Leave(const Key& key, const AnyRef& subscriber)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Channel& channel = channels_[key];
    channel.subscribers.erase(subscriber);
    channel.snapshot = nullptr;
    if (channel.subscribers.empty()) channels_.erase(key);
  }

  Mutex mutex_;
  absl::flat_hash_map<Key, Channel> channels_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<AnyRef, absl::flat_hash_set<Key>> keys_
      ABSL_GUARDED_BY(mutex_);
  bool cleared_ ABSL_GUARDED_BY(mutex_) = false;
};

EventBus::EventBus() : channels_(MakeRef<Channels>()) {}
EventBus::~EventBus() { Clear(); }

void EventBus::Clear() { channels_->Clear(); }

void EventBus::Add(const MessageType* type, std::string_view topic,
                   const AnyRef& subscriber) {
  if (subscriber) channels_->Add({type, std::string(topic)}, subscriber);
}

void EventBus::Remove(const MessageType* type, std::string_view topic,
                      const AnyRef& subscriber) {
  channels_->Remove({type, std::string(topic)}, subscriber);
}

int EventBus::Send(const MessageType* type, std::string_view topic,
                   Message event) {
  const Channels::Snapshot subscribers = channels_->Subscribers(
      {type != nullptr ? &event.type() : nullptr, std::string(topic)});
  if (!subscribers) return 0;
  int accepted = 0;
  for (size_t i = 0; i + 1 < subscribers->size(); ++i) {
    Message copy = event.Copy();
    if (copy && (*subscribers)[i].Tell(std::move(copy))) ++accepted;
  }
  return accepted + (subscribers->back().Tell(std::move(event)) ? 1 : 0);
}

}  // namespace troupe
