#include "node/src/cli/wait.h"

#include <algorithm>
#include <thread>

#include "google/protobuf/empty.pb.h"
#include "node/src/cli/call.h"
#include "node/src/cli/commands.h"
#include "troupe/cluster/internal/voter_count.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {
namespace {

// OK once the wait is over, and otherwise what it is still for.
absl::Status Look(const Arguments& arguments, Client& client) {
  const absl::StatusOr<int64_t> up = MembersUp(client);
  if (!up.ok()) return up.status();
  const int64_t wanted = arguments.Integer("--members").value_or(*up);
  if (*up == wanted) return {};
  return absl::UnavailableError(
      absl::StrCat("the number of members up is ", *up, ", not ", wanted));
}

int RunWait(const Arguments& arguments) {
  const Duration timeout =
      arguments.Time("--timeout").value_or(std::chrono::minutes(1));
  const Instant start = BootTime();
  while (true) {
    const auto client = TryConnect(arguments);
    const absl::Status status =
        client.ok() ? Look(arguments, **client) : client.status();
    if (status.ok()) return kExitOk;
    if (!absl::IsUnavailable(status) && !absl::IsDeadlineExceeded(status))
      return Fail(status);
    if (BootTime() - start >= timeout) {
      return Fail(client.ok() ? kExitFailed : kExitUnreachable,
                  absl::StrCat("gave up after ", FormatDuration(timeout), ": ",
                               status.message()));
    }
    std::this_thread::sleep_for(kLookAgain);
  }
}

}  // namespace

absl::StatusOr<int64_t> MembersUp(Client& client) {
  v1::ListMembersResponse response;
  const absl::Status status =
      client.Call("ListMembers", google::protobuf::Empty(), response,
                  std::chrono::seconds(1));
  if (!status.ok()) return status;
  if (!response.notice().empty())
    return absl::UnavailableError(response.notice());
  using Member = v1::ListMembersResponse::Member;
  const auto& members = response.members();
  const int64_t up = std::ranges::count(members, "up", &Member::status);
  const size_t voters = std::ranges::count_if(members, &Member::voter);
  if (voters < VoterCount(up))
    return absl::UnavailableError("the voters are still being chosen");
  return up;
}

Command WaitCommand() {
  return {.name = "wait",
          .summary = "Wait until a node serves, as after a start.",
          .examples = {"--node 127.0.0.1:2552", "--members 3 --timeout 10s"},
          .uses = Command::kNode,
          .options = {{.name = "--members",
                       .doc = "And until it sees just this many members up",
                       .kind = Option::kInteger,
                       .min = 1},
                      {.name = "--timeout",
                       .doc = "When to give up; 1m by default",
                       .kind = Option::kDuration}},
          .run = RunWait};
}

}  // namespace troupe::node
