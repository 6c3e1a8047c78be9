#include "troupe/sharding/delivery.h"

#include "absl/strings/str_cat.h"
#include "sharding/src/producer_actor.h"
#include "sharding/src/type_context.h"
#include "troupe/core/settled.h"

namespace troupe {
namespace {

constexpr size_t kMaxWindow = 1000;
constexpr size_t kMaxQueueNameBytes = 1024;

// A name that holds on every node, and for every later actor at that path.
absl::StatusOr<std::string> TargetOf(const AnyRef& consumer) {
  const ActorSystem* system =
      consumer ? consumer.recipient()->System() : nullptr;
  std::string uri = system != nullptr ? system->Uri(consumer) : "";
  uri.resize(std::min(uri.find('#'), uri.size()));
  const size_t scheme = uri.find("://");
  const size_t slash = scheme == uri.npos ? 0 : uri.find('/', scheme + 3);
  const std::string path = uri.substr(std::min(slash, uri.size()));
  if (sharding::IsShardedPath(path)) {
    // An entity that cannot exist would hold its messages for ever.
    if (!consumer.recipient()->Finished()) return path;
    return absl::NotFoundError(path + " is no entity or singleton here");
  }
  if (path.starts_with("/user/")) return uri;
  return absl::InvalidArgumentError(
      "a consumer is an entity, a singleton or an actor under /user, and \"" +
      path + "\" is none of these");
}

Future<Done> Refused(const absl::Status& error) {
  return Settled<Done>(
      NotDelivered(error.code(), std::string(error.message())));
}

absl::Status CheckSize(const char* what, size_t bytes, size_t limit) {
  if (bytes <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(what, " has ", bytes, " bytes, and the limit is ", limit));
}

}  // namespace

absl::StatusOr<Props> ProducerProps(ProducerOptions options) {
  if (options.window < 1 || options.window > kMaxWindow) {
    return absl::InvalidArgumentError(
        absl::StrCat("a producer's window must be from 1 to ", kMaxWindow));
  }
  if (options.max_messages < 1 || options.max_bytes < 1 ||
      options.resend_after <= Duration::zero()) {
    return absl::InvalidArgumentError(
        "a producer's max_messages, max_bytes and resend_after must be "
        "positive");
  }
  const absl::Status fits =
      CheckSize("the queue's name", options.queue.size(), kMaxQueueNameBytes);
  if (!fits.ok()) return fits;
  return Props::Of<sharding::ProducerActor>(std::move(options));
}

Future<Done> Producer::Send(const AnyRef& to,
                            const google::protobuf::Message& message,
                            Origin origin) const {
  absl::StatusOr<std::string> target = TargetOf(to);
  absl::Status valid = target.status();
  valid.Update(CheckSize("the message", message.ByteSizeLong(),
                         kMaxReliableMessageBytes));
  valid.Update(
      CheckSize("the origin's name", origin.name.size(), kMaxOriginBytes));
  if (!valid.ok()) return Refused(valid);
  v1::Enqueue enqueue;
  enqueue.set_target(*std::move(target));
  enqueue.set_type(message.GetTypeName());
  enqueue.set_payload(message.SerializeAsString());
  // One that no consumer can read would block all that follow it.
  const std::unique_ptr<google::protobuf::Message> copy(message.New());
  if (!copy->ParseFromString(enqueue.payload())) {
    return Refused(absl::InvalidArgumentError(
        "this " + enqueue.type() +
        " could not be parsed again: is a string in it not UTF-8?"));
  }
  enqueue.set_origin(std::move(origin.name));
  enqueue.set_origin_number(origin.number);
  return actor_.Ask<Done>(std::move(enqueue));
}

Future<Done> Producer::AwaitRoom(const AnyRef& to, Duration timeout) const {
  absl::StatusOr<std::string> target = TargetOf(to);
  if (!target.ok()) return Refused(target.status());
  v1::AwaitRoom room;
  room.set_target(*std::move(target));
  return actor_.Ask<Done>(std::move(room), timeout);
}

Future<Done> Producer::AwaitConfirmed(Duration timeout) const {
  return actor_.Ask<Done>(v1::AwaitConfirmed(), timeout);
}

}  // namespace troupe
