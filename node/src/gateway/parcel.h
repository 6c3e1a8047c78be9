// The checks and steps that every ask and tell from outside goes through,
// whether it comes by itself or in a session.
#ifndef TROUPE_NODE_SRC_GATEWAY_PARCEL_H_
#define TROUPE_NODE_SRC_GATEWAY_PARCEL_H_

#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/duration.pb.h"
#include "troupe/core/ref.h"

namespace troupe::node {

// A message from outside, and its receiver.
struct Parcel {
  AnyRef target;
  Message message;
};

// Whether a message type belongs to the protocols between nodes, and so is not
// for outsiders to send or see.
bool IsInternal(const std::string& type);

// With `suggest`, an error names a type that may have been meant.
absl::StatusOr<const MessageType*> FindPublicType(const std::string& name,
                                                  bool suggest = true);
absl::Status CheckKey(const std::string& idempotency_key);
absl::StatusOr<Duration> ReadTimeout(const google::protobuf::Duration& given);

// Adds to `pause` what the receiver asks of its sender.
absl::Status TellParcel(Parcel parcel, Duration& pause);

// The protobuf message that stands for `reply`, which it points into.
absl::StatusOr<const google::protobuf::Message*> ProtoOf(
    const absl::StatusOr<Message>& reply);

// The text of an error for a client. It is UTF-8, and fits in a gRPC header.
std::string TextForClient(const absl::Status& status);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_PARCEL_H_
