#include "node/src/gateway/gateway.h"

#include <string>
#include <utility>
#include <vector>

namespace troupe::node {

void Gateway::Invoke(const v1::Payload& request, Done<v1::Payload> done) {
  const auto& calls = extensions_.calls();
  if (const auto found = calls.find(request.type()); found != calls.end())
    return found->second.serve(request, std::move(done));
  std::vector<std::string> names;
  for (const auto& call : calls) names.push_back(call.first);
  done(absl::UnimplementedError(Unknown("call", request.type(), names)));
}

}  // namespace troupe::node
