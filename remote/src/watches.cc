#include "remote/src/watches.h"

#include <utility>
#include <vector>

#include "remote/src/endpoint.h"
#include "remote/src/insist.h"
#include "troupe/v1/signals.pb.h"

namespace troupe::remote_internal {
namespace {

// Watches a local actor for another node. Those for one node and path are
// equal, so a repeated Watch adds nothing.
class Informer final : public Recipient {
 public:
  Informer(std::shared_ptr<Endpoint> endpoint, std::string watcher,
           std::string dialed, std::string_view path)
      : Recipient(Kind::kAddressed),
        endpoint_(std::move(endpoint)),
        watcher_(std::move(watcher)),
        dialed_(std::move(dialed)),
        path_(path) {}

  void OnTerminated(const AnyRef&) override {
    v1::Stopped stopped;
    stopped.set_dialed(dialed_);
    Insist(*endpoint_,
           endpoint_->OpenChannel(watcher_, Watches::kService).At(path_),
           Message::Of(std::move(stopped)));
  }

  Receipt Deliver(Message) override { return Receipt::Refused(); }
  std::string Path() const override {
    return "/system/watch/" + watcher_ + "/" + dialed_ + path_;
  }
  ActorSystem* System() const override { return &endpoint_->system(); }

 private:
  const std::shared_ptr<Endpoint> endpoint_;
  const std::string watcher_;
  const std::string dialed_;
  const std::string path_;
};

}  // namespace

void Watches::Add(const std::string& address, const std::string& path,
                  const AnyRef& actor, const AnyRef& watcher) {
  uint64_t request = 0;
  {
    Lock lock(mutex_);
    if (!closed_) {
      Watched& watched = watched_[{address, path}];
      watched.watchers.insert(watcher);
      if (watched.actor) return;
      watched.actor = actor;
      request = watched.request = ++last_request_;
    }
  }
  request == 0 ? watcher.recipient()->OnTerminated(actor)
               : Request({address, path}, request);
}

void Watches::Remove(const std::string& address, const std::string& path,
                     const AnyRef& watcher) {
  const DeferDeadLetters deferred;
  Lock lock(mutex_);
  const auto found = watched_.find({address, path});
  if (found == watched_.end()) return;
  found->second.watchers.erase(watcher);
  if (!found->second.watchers.empty()) return;
  watched_.erase(found);
  // Under the lock, so that it cannot overtake a later Watch. If it is lost,
  // the worst is a Stopped that nobody waits for.
  v1::Unwatch unwatch;
  unwatch.set_dialed(address);
  static_cast<void>(endpoint_.OpenChannel(address, kService)
                        .At(path)
                        .Ask(std::move(unwatch)));
}

void Watches::Stop(const std::string& address, const std::string& path) {
  const AnyRef service = endpoint_.OpenChannel(address, kService).At(path);
  // Repeated, a stop by path alone might hit a later actor.
  if (path.find('#') == path.npos) {
    service.Deliver(Message::Of(v1::Stop()));
  } else {
    Insist(endpoint_, service, Message::Of(v1::Stop()));
  }
}

void Watches::Request(const Key& key, uint64_t request) {
  v1::Watch watch;
  watch.set_dialed(key.first);
  const std::shared_ptr<Endpoint> owner = endpoint_.shared_from_this();
  Insist(endpoint_, endpoint_.OpenChannel(key.first, kService).At(key.second),
         Message::Of(std::move(watch)),
         {.still_wanted = [this, owner, key,
                           request] { return IsCurrent(key, request); },
          .done =
              [this, key, request](const absl::StatusOr<Message>& answer) {
                const auto* watching =
                    answer.ok() ? answer->As<v1::Watching>() : nullptr;
                OnAnswer(key, request,
                         watching != nullptr
                             ? std::optional(watching->incarnation())
                             : std::nullopt);
              }});
}

bool Watches::IsCurrent(const Key& key, uint64_t request) {
  Lock lock(mutex_);
  const auto found = watched_.find(key);
  return found != watched_.end() && found->second.request == request;
}

void Watches::OnAnswer(const Key& key, uint64_t request,
                       std::optional<uint64_t> incarnation) {
  {
    Lock lock(mutex_);
    const auto found = watched_.find(key);
    if (found == watched_.end() || found->second.request != request) return;
    Watched& watched = found->second;
    if (incarnation &&
        watched.incarnation.value_or(*incarnation) == *incarnation) {
      watched.incarnation = incarnation;
      watched.request = 0;
      return;
    }
  }
  Terminate(key);
}

void Watches::Terminate(const Key& key) {
  decltype(watched_)::node_type entry;
  {
    Lock lock(mutex_);
    entry = watched_.extract(key);
  }
  if (!entry) return;
  for (const AnyRef& watcher : entry.mapped().watchers)
    watcher.recipient()->OnTerminated(entry.mapped().actor);
}

void Watches::OnDisconnect(const std::string& address) {
  std::vector<std::pair<Key, uint64_t>> requests;
  {
    Lock lock(mutex_);
    for (auto entry = watched_.lower_bound({address, ""});
         entry != watched_.end() && entry->first.first == address; ++entry) {
      if (entry->second.request == 0)
        requests.emplace_back(entry->first,
                              entry->second.request = ++last_request_);
    }
  }
  for (const auto& [key, request] : requests) Request(key, request);
}

void Watches::OnGone(const std::string& address) {
  std::vector<Key> keys;
  {
    Lock lock(mutex_);
    for (const auto& [key, watched] : watched_) {
      if (closed_ || key.first == address) keys.push_back(key);
    }
  }
  for (const Key& key : keys) Terminate(key);
}

void Watches::Close() {
  {
    Lock lock(mutex_);
    closed_ = true;
  }
  OnGone("");
}

Receipt Watches::Serve(const std::string& from, std::string_view path,
                       Message message) {
  const auto informer = [&](const std::string& dialed) {
    return AnyRef(
        MakeRef<Informer>(endpoint_.shared_from_this(), from, dialed, path));
  };
  const auto actor = [&] { return endpoint_.system().FromUri(path); };
  Message answer = Message::Of(Done{});
  if (const auto* stopped = message.As<v1::Stopped>()) {
    Terminate({stopped->dialed(), std::string(path)});
  } else if (!path.starts_with('/')) {
    answer = Message::Of(Failure{
        absl::InvalidArgumentError("only an actor can be watched or stopped")});
  } else if (const auto* watch = message.As<v1::Watch>()) {
    actor().recipient()->AddWatcher(informer(watch->dialed()));
    v1::Watching watching;
    watching.set_incarnation(endpoint_.incarnation());
    answer = Message::Of(std::move(watching));
  } else if (const auto* unwatch = message.As<v1::Unwatch>()) {
    actor().recipient()->RemoveWatcher(informer(unwatch->dialed()));
  } else if (message.Is<v1::Stop>()) {
    actor().Stop();
  }
  message.sender().Deliver(std::move(answer));
  return Receipt::Accepted();
}

}  // namespace troupe::remote_internal
