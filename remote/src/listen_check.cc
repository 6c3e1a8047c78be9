#include "remote/src/listen_check.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <string>

namespace troupe::remote_internal {
namespace {

int TryBind(const addrinfo& where) {
  const int fd = socket(where.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (fd < 0) return errno;
  const int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const int error = bind(fd, where.ai_addr, where.ai_addrlen) == 0 ? 0 : errno;
  close(fd);
  return error;
}

}  // namespace

absl::Status CheckCanListen(const HostPort& address) {
  const std::string failure = "cannot listen on " + address.ToString();
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(),
                      std::to_string(address.port).c_str(), &hints, &found)) {
    return absl::InvalidArgumentError(failure + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found,
                                                                 freeaddrinfo);
  int last_error = 0;
  bool any = false;
  for (const addrinfo* each = found;
       each != nullptr && last_error != EADDRINUSE; each = each->ai_next) {
    last_error = TryBind(*each);
    any = any || last_error == 0;
  }
  return any && last_error != EADDRINUSE
             ? absl::OkStatus()
             : absl::ErrnoToStatus(last_error, failure);
}

}  // namespace troupe::remote_internal
