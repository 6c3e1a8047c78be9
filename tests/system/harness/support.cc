#include "tests/system/harness/support.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <random>

#include "node/src/cli/process.h"
#include "troupe/core/check.h"

namespace troupe::test {
namespace {

// Gives the socket, or -1.
template <class Address>
int Bind(int family, const Address& address) {
  const int bound = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (bind(bound, reinterpret_cast<const sockaddr*>(&address),
           sizeof(address)) == 0) {
    return bound;
  }
  close(bound);
  return -1;
}

// The claim is an abstract socket named for the port. It is never closed: the
// kernel releases it when the process ends, however that comes.
bool Claim(int port) {
  sockaddr_un name = {.sun_family = AF_UNIX};
  std::snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
                "troupe-test-port-%d", port);
  if (Bind(AF_UNIX, name) < 0) return false;
  const int probe = Bind(
      AF_INET, sockaddr_in{.sin_family = AF_INET,
                           .sin_port = htons(port),
                           .sin_addr = {.s_addr = htonl(INADDR_LOOPBACK)}});
  return probe >= 0 && close(probe) == 0;
}

}  // namespace

int ReservePorts(int count) {
  std::random_device random;
  for (int attempt = 0;; ++attempt) {
    TROUPE_CHECK(attempt < 1000);
    const int first = 10'000 + random() % (10'000 - count);
    int claimed = 0;
    while (claimed < count && Claim(first + claimed)) ++claimed;
    if (claimed == count) return first;
  }
}

std::string Loopback(int port) { return "127.0.0.1:" + std::to_string(port); }

Finished RunProgram(const std::vector<std::string>& command, Duration timeout) {
  const TempDir folder;
  const auto process = node::Process::Start({.command = command,
                                             .stdout_file = folder.Path("out"),
                                             .stderr_file = folder.Path("err"),
                                             .orphan_signal = SIGKILL});
  TROUPE_CHECK(process.ok());
  return {.code = (*process)->Wait(timeout).value_or(-1),
          .out = ReadFile(folder.Path("out")),
          .err = ReadFile(folder.Path("err"))};
}

}  // namespace troupe::test
