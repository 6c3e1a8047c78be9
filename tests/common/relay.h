#ifndef TROUPE_TESTS_COMMON_RELAY_H_
#define TROUPE_TESTS_COMMON_RELAY_H_

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>

#include "troupe/core/check.h"
#include "troupe/remote/address.h"

namespace troupe::test {

// Carries one connection to `target`, which is on loopback, and can hold its
// bytes back.
class TcpRelay {
 public:
  explicit TcpRelay(const std::string& target) {
    auto* const address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    address_.sin_port = htons(HostPort::Parse(target)->port);
    TROUPE_CHECK(connect(callee_, address, size) == 0);
    address_.sin_port = 0;
    TROUPE_CHECK(bind(listener_, address, size) == 0 &&
                 listen(listener_, 1) == 0 &&
                 getsockname(listener_, address, &size) == 0);
    thread_ = std::thread([this] { Run(); });
  }
  ~TcpRelay() {
    stopping_ = true;
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
    close(callee_);
  }

  std::string address() const {
    return "127.0.0.1:" + std::to_string(ntohs(address_.sin_port));
  }
  void HoldFromCaller() { hold_[0] = true; }
  void HoldFromCallee() { hold_[1] = true; }

 private:
  void Run() {
    const int caller = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    std::array<pollfd, 2> ends = {{{caller, POLLIN}, {callee_, POLLIN}}};
    std::array<char, 1 << 16> bytes;
    while (!stopping_ && poll(ends.data(), ends.size(), 10) >= 0) {
      for (const int from : {0, 1}) {
        if (hold_[from]) ends[from].events = 0;
        if ((ends[from].revents & ends[from].events) == 0) continue;
        const ssize_t size = read(ends[from].fd, bytes.data(), bytes.size());
        if (size <= 0 ||
            send(ends[1 - from].fd, bytes.data(), size, MSG_NOSIGNAL) != size)
          stopping_ = true;
      }
    }
    close(caller);
  }

  sockaddr_in address_ = {.sin_family = AF_INET,
                          .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int listener_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int callee_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::array<std::atomic<bool>, 2> hold_ = {};
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_COMMON_RELAY_H_
