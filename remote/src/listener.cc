#include "remote/src/listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/remote/internal/hosts.h"

namespace troupe::remote_internal {
namespace {

constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kOn = 1;

// Gives the socket, or -1 with errno set. Fills in a `port` of 0.
int Listen(IpAddress where, int& port) {
  auto* const address = reinterpret_cast<sockaddr*>(&where.socket);
  in_port_t& field = where.is_ipv6()
                         ? reinterpret_cast<sockaddr_in6*>(address)->sin6_port
                         : reinterpret_cast<sockaddr_in*>(address)->sin_port;
  field = htons(port);
  const int fd = socket(address->sa_family, SOCK_STREAM | kFlags, 0);
  if (fd < 0) return fd;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  // The connections inherit this.
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  socklen_t size = where.socket_size;
  if (bind(fd, address, size) != 0 || listen(fd, SOMAXCONN) != 0) {
    const int error = errno;
    close(fd);
    errno = error;
    return -1;
  }
  getsockname(fd, address, &size);
  port = ntohs(field);
  return fd;
}

ino_t InodeOf(int fd) {
  struct stat facts;
  return fstat(fd, &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(HostPort address,
                                                         bool loopback_only) {
  const std::string failure = "cannot listen on " + address.ToString();
  const auto found = LookUpHost(address.host);
  if (!found.ok())
    return absl::InvalidArgumentError(
        absl::StrCat(failure, ": ", found.status().message()));
  std::unique_ptr<Listener> listener(new Listener(std::move(address)));
  int error = 0;
  for (const IpAddress& each : *found) {
    if (loopback_only && !IsLoopback(each.text)) {
      return absl::InvalidArgumentError(
          failure +
          ": an address other than loopback needs `tls`, or "
          "`insecure` on a network that you trust");
    }
    const int fd = Listen(each, listener->address_.port);
    if (fd >= 0) {
      listener->sockets_.push_back({.fd = fd, .events = POLLIN});
    } else if (error = errno; error == EADDRINUSE) {
      return absl::ErrnoToStatus(error, failure);
    }
  }
  if (listener->sockets_.empty()) return absl::ErrnoToStatus(error, failure);
  return listener;
}

Listener::~Listener() {
  for (const pollfd& one : sockets_) shutdown(one.fd, SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
  for (const pollfd& one : sockets_) close(one.fd);
}

void Listener::Start(size_t max_connections, const Logger& log, Take take) {
  thread_ =
      std::thread(&Listener::Run, this, max_connections, log, std::move(take));
}

bool Listener::HasRoom(size_t max_connections) {
  if (given_.size() < max_connections) return true;
  absl::erase_if(given_, [](const auto& socket) {
    return InodeOf(socket.first) != socket.second;
  });
  return given_.size() < max_connections;
}

void Listener::Run(size_t max_connections, const Logger& log,
                   const Take& take) {
  pthread_setname_np(pthread_self(), "troupe-accept");
  std::vector<pollfd> sockets = sockets_;
  bool full = false;
  while (true) {
    if (poll(sockets.data(), sockets.size(), -1) < 0) continue;
    for (const pollfd& one : sockets) {
      if (one.revents == 0) continue;
      if (one.revents & POLLHUP) return;  // The destructor has shut it down.
      const int fd = accept4(one.fd, nullptr, nullptr, kFlags);
      if (fd < 0) {
        // Out of descriptors or memory, trying again at once would spin.
        if (errno != EAGAIN && errno != EINVAL && errno != ECONNABORTED)
          std::this_thread::sleep_for(std::chrono::milliseconds(50));
        continue;
      }
      const bool was_full = std::exchange(full, !HasRoom(max_connections));
      if (!full) {
        given_[fd] = InodeOf(fd);
        take(one.fd, fd);
        continue;
      }
      close(fd);
      if (was_full) continue;
      log.Write(LogLevel::kWarning, "remote",
                absl::StrCat("refusing gRPC connections: the limit of ",
                             max_connections, " is reached"));
    }
  }
}

}  // namespace troupe::remote_internal
