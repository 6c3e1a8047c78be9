#include "remote/src/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace troupe::remote_internal {
namespace {

constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kOn = 1;

sockaddr_in& V4(sockaddr* address) {
  return *reinterpret_cast<sockaddr_in*>(address);
}
sockaddr_in6& V6(sockaddr* address) {
  return *reinterpret_cast<sockaddr_in6*>(address);
}

bool IsLoopback(sockaddr* address) {
  return address->sa_family == AF_INET6
             ? IN6_IS_ADDR_LOOPBACK(&V6(address).sin6_addr)
             : ntohl(V4(address).sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

// Gives the socket, or -1 with errno set. Fills in a `port` of 0.
int Listen(const addrinfo& where, int& port) {
  in_port_t& field = where.ai_family == AF_INET6 ? V6(where.ai_addr).sin6_port
                                                 : V4(where.ai_addr).sin_port;
  field = htons(port);
  const int fd = socket(where.ai_family, SOCK_STREAM | kFlags, 0);
  if (fd < 0) return fd;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  // The connections inherit this.
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  socklen_t size = where.ai_addrlen;
  if (bind(fd, where.ai_addr, size) != 0 || listen(fd, SOMAXCONN) != 0) {
    const int error = errno;
    close(fd);
    errno = error;
    return -1;
  }
  getsockname(fd, where.ai_addr, &size);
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
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), nullptr, &hints, &found)) {
    return absl::InvalidArgumentError(failure + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found,
                                                                 freeaddrinfo);
  std::unique_ptr<Listener> listener(new Listener(std::move(address)));
  std::set<std::string> seen;  // A hosts file may repeat an address.
  int error = 0;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (loopback_only && !IsLoopback(each->ai_addr)) {
      return absl::InvalidArgumentError(
          failure +
          ": an address other than loopback needs `tls`, or "
          "`insecure` on a network that you trust");
    }
    const char* bytes = reinterpret_cast<const char*>(each->ai_addr);
    if (!seen.emplace(bytes, each->ai_addrlen).second) continue;
    const int fd = Listen(*each, listener->address_.port);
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
