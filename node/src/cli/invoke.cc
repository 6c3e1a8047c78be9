#include "node/src/cli/invoke.h"

#include "absl/strings/str_cat.h"
#include "node/src/gateway/routes.h"

namespace troupe::node {

absl::Status Invoke(Client& client, const google::protobuf::Message& request,
                    google::protobuf::Message& response, Duration timeout) {
  const absl::StatusOr<v1::Payload> payload =
      WritePayload(request, /*as_json=*/true);
  if (!payload.ok()) return payload.status();
  v1::Payload reply;
  const absl::Status status = client.Call("Invoke", *payload, reply, timeout);
  if (!status.ok() || ParseAnswer(reply.json(), response)) return status;
  return absl::UnknownError(
      absl::StrCat("the answer is not a ", response.GetTypeName()));
}

int Invoke(const Arguments& arguments, const google::protobuf::Message& request,
           google::protobuf::Message& response) {
  std::unique_ptr<Client> client;
  if (const int code = Connect(arguments, client)) return code;
  const absl::Status status = Invoke(*client, request, response);
  return status.ok() ? kExitOk : Fail(status);
}

}  // namespace troupe::node
