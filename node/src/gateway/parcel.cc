#include "node/src/gateway/parcel.h"

#include <chrono>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "google/protobuf/empty.pb.h"
#include "node/src/config/definition.h"
#include "node/src/text.h"
#include "troupe/core/context.h"
#include "troupe/core/outcome.h"

namespace troupe::node {

bool IsInternal(const std::string& type) {
  return absl::StartsWith(type, "troupe.v1.") && type != "troupe.v1.ActorRef";
}

absl::StatusOr<const MessageType*> FindPublicType(const std::string& name,
                                                  bool suggest) {
  const MessageType* const type = FindMessageType(name);
  if (type != nullptr && !IsInternal(name)) return type;
  if (!suggest) return Invalid("unknown message type ", Quote(name));
  if (!IsInternal(name) &&
      google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(
          name) != nullptr) {
    return Invalid("no actor of this program accepts ", Quote(name),
                   "; list it in an actor's Accepts");
  }
  std::vector<std::string> names = MessageTypeNames();
  std::erase_if(names, IsInternal);
  return Invalid(Unknown("message type", name, names));
}

absl::Status CheckKey(const std::string& idempotency_key) {
  if (idempotency_key.size() <= kMaxIdempotencyKeyBytes) return {};
  return NotDelivered(
      absl::StatusCode::kInvalidArgument,
      absl::StrCat("the idempotency key has ", idempotency_key.size(),
                   " bytes, and the limit is ", kMaxIdempotencyKeyBytes));
}

absl::StatusOr<Duration> ReadTimeout(const google::protobuf::Duration& given) {
  if (given.seconds() >= 0 && given.seconds() <= 1'000'000) {
    const Duration timeout =
        std::chrono::seconds(given.seconds()) + Duration(given.nanos());
    if (timeout > Duration(0) && timeout <= kMaxAskTimeout) return timeout;
  }
  return WithOutcome(Invalid("the timeout must be more than 0 and at most ",
                             FormatDuration(kMaxAskTimeout)),
                     Outcome::kNotDelivered);
}

absl::Status TellParcel(Parcel parcel, Duration& pause) {
  const Receipt receipt = parcel.target.Deliver(std::move(parcel.message));
  pause += std::chrono::microseconds(receipt.delay_us);
  if (receipt.accepted) return {};
  return NotDelivered(absl::StatusCode::kUnavailable,
                      Quote(parcel.target.Path()) +
                          " refused the message; an ask would give the reason");
}

absl::StatusOr<const google::protobuf::Message*> ProtoOf(
    const absl::StatusOr<Message>& reply) {
  if (!reply.ok()) return reply.status();
  if (reply->Is<Done>()) return &google::protobuf::Empty::default_instance();
  if (const google::protobuf::Message* proto = reply->proto()) return proto;
  return absl::InternalError("the actor answered with " + reply->TypeName() +
                             ", which is not a protobuf message");
}

std::string TextForClient(const absl::Status& status) {
  // Clients refuse 8 KiB of headers.
  return Printable(status.message().substr(0, 1200));
}

}  // namespace troupe::node
