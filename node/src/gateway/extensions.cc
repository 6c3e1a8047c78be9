#include "node/src/gateway/extensions.h"

#include "node/src/json.h"

namespace troupe::node {

absl::Status Extensions::Readiness() const {
  for (const auto& check : checks_) {
    if (absl::Status status = check(); !status.ok()) return status;
  }
  return {};
}

absl::Status ReadPayload(const v1::Payload& payload,
                         google::protobuf::Message& message) {
  if (payload.has_json()) return FromJson(payload.json(), message);
  if (message.ParseFromString(payload.binary())) return {};
  return Invalid("the bytes are not a valid ", payload.type());
}

absl::StatusOr<v1::Payload> WritePayload(
    const google::protobuf::Message& message, bool as_json) {
  v1::Payload payload;
  payload.set_type(message.GetTypeName());
  if (as_json) {
    absl::StatusOr<std::string> json = ToJson(message);
    if (!json.ok()) return json.status();
    payload.set_json(*std::move(json));
  } else {
    payload.set_binary(message.SerializeAsString());
  }
  return payload;
}

}  // namespace troupe::node
