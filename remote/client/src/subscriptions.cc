#include "remote/client/src/subscriptions.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace troupe::client_internal {
namespace {

// A node waits 10 s for a crashed member to be dropped.
constexpr Duration kTimeout = std::chrono::seconds(15);
// While this much of a subscriber's mail waits, it misses messages.
constexpr size_t kMostBacklogBytes = 64 << 20;

}  // namespace

absl::StatusOr<Message> Unpack(const std::string& type_name,
                               remote_internal::PieceReader& data,
                               size_t bytes) {
  // Most runs of messages are of one type.
  thread_local std::string last_name;
  thread_local const MessageType* type = nullptr;
  if (type == nullptr || type_name != last_name) {
    last_name = type_name;
    type = FindMessageType(last_name);
  }
  if (type == nullptr) {
    data.Skip(bytes);
    return absl::InvalidArgumentError(
        "this program does not use the message type " + type_name);
  }
  Message message = Message::New(*type);
  if (data.Parse(bytes, *message.proto())) return message;
  return absl::InvalidArgumentError("the node sent no valid " + type_name);
}

Future<Done> Subscriptions::Add(std::string_view topic,
                                const AnyRef& subscriber,
                                ClientSubscription options) {
  const auto target = MakeRef<Target>(backlog_, std::string(topic));
  const std::string group = options.group;
  uint64_t id = 0;
  {
    Lock lock(mutex_);
    const auto [known, added] =
        ids_.try_emplace({std::string(topic), group, subscriber}, last_id_ + 1);
    id = known->second;
    if (added) {
      entries_[++last_id_].reset(
          new Entry{target, subscriber, std::move(options)});
    }
  }
  Promise<Done> promise;
  Future<Done> result = promise.GetFuture();
  AnyRef(target)
      .Ask<Done>(Subscribing{id, group}, kTimeout)
      .Then([self = shared_from_this(), id,
             promise = std::move(promise)](absl::StatusOr<Done> done) mutable {
        if (const auto entry = self->Find(id);
            entry && !done.ok() && !entry->confirmed) {
          static_cast<void>(self->Remove(
              entry->topic->name(), entry->subscriber, entry->options.group));
        }
        promise.Set(std::move(done));
      });
  return result;
}

Future<Done> Subscriptions::Remove(std::string_view topic,
                                   const AnyRef& subscriber,
                                   std::string_view group) {
  uint64_t id = 0;
  {
    Lock lock(mutex_);
    if (const auto known = ids_.extract(Key(topic, group, subscriber))) {
      id = known.mapped();
      entries_.erase(id);
    }
  }
  return AnyRef(MakeRef<Target>(backlog_, std::string(topic)))
      .Ask<Done>(Unsubscribing{id}, kTimeout);
}

void Subscriptions::Renew() {
  std::vector<Letter> letters;
  {
    Lock lock(mutex_);
    for (const auto& [id, entry] : entries_) {
      if (!entry->confirmed) continue;
      entry->interrupted = true;
      letters.push_back(
          {.target = entry->topic,
           .message = Message::Of(Subscribing{id, entry->options.group}),
           // It also keeps a batch of them within the node's limit of calls.
           .bytes = sizeof(Letter) + entry->topic->name().size() +
                    entry->options.group.size(),
           .expiry = Instant::max()});
    }
  }
  backlog_->Return(std::move(letters));
}

void Subscriptions::Confirm(uint64_t id) {
  const std::shared_ptr<Entry> entry = Find(id);
  if (!entry) return;
  entry->confirmed = true;
  if (entry->interrupted.exchange(false) && entry->options.on_gap)
    entry->options.on_gap();
}

void Subscriptions::Deliver(const v1::Publication& publication) {
  const std::shared_ptr<Entry> entry = Find(publication.subscription());
  if (!entry) return;
  const Recipient* const subscriber = entry->subscriber.recipient();
  if (subscriber == nullptr || subscriber->Finished()) {
    static_cast<void>(
        Remove(entry->topic->name(), entry->subscriber, entry->options.group));
    return;
  }
  const std::string_view binary = publication.message().binary();
  remote_internal::PieceReader data({&binary, 1});
  absl::StatusOr<Message> message =
      Unpack(publication.message().type(), data, binary.size());
  const size_t bytes = sizeof(Letter) + binary.size();
  const size_t depth = subscriber->Depth();
  const bool room = depth * entry->mean_bytes < kMostBacklogBytes;
  if (room)
    entry->mean_bytes = (depth * entry->mean_bytes + bytes) / (depth + 1);
  if ((publication.missed() > 0 || !room) && entry->options.on_gap)
    entry->options.on_gap();
  if (message.ok() && room) {
    entry->subscriber.Deliver(*std::move(message));
  } else if (message.ok()) {
    backlog_->system().ReportDeadLetter(*std::move(message), subscriber->Path(),
                                        DeadLetterReason::kOverflow,
                                        "the subscriber is too far behind");
  } else {
    backlog_->system().ReportDeadLetter(
        Message::Of(publication.message()), subscriber->Path(),
        DeadLetterReason::kInvalid, std::string(message.status().message()));
  }
}

std::shared_ptr<Subscriptions::Entry> Subscriptions::Find(uint64_t id) {
  Lock lock(mutex_);
  const auto found = entries_.find(id);
  return found == entries_.end() ? nullptr : found->second;
}

}  // namespace troupe::client_internal
