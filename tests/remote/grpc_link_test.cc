// gRPC connections through a relay that can hold their bytes back.
#ifndef TROUPE_TEST_WITHOUT_GRPC

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <stop_token>
#include <string>
#include <thread>

#include "tests/remote/nodes.h"
#include "troupe/core/check.h"
#include "troupe/remote/address.h"
#include "troupe/remote/grpc_transport.h"

namespace troupe::test {
namespace {

using testkit::Await;
using testkit::AwaitError;

// Carries one connection to `target`, which is on loopback.
class Relay {
 public:
  explicit Relay(const std::string& target) {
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
  ~Relay() {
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

class GrpcLinkTest : public testing::Test {
 protected:
  GrpcLinkTest() {
    Await(caller_.At(relay_.address(), "/user/echo").Ask<Note>(MakeNote(0)));
  }

  Node caller_{MakeGrpcTransport()};
  Node callee_{MakeGrpcTransport()};
  Relay relay_{callee_.address()};
};

// Otherwise a link would carry only 64 KiB in each of its round trips.
TEST_F(GrpcLinkTest, SendsMegabytesBeforeItHearsBack) {
  testkit::Probe probe(callee_.system);
  const AnyRef there = caller_.At(relay_.address(), probe.ref().Path());
  relay_.HoldFromCallee();
  for (int n = 0; n < 32; ++n) there.Tell(MakeNote(n, 64 << 10));
  for (int n = 0; n < 32; ++n) EXPECT_EQ(probe.Expect<Note>().n(), n);
}

TEST_F(GrpcLinkTest, GivesUpOnACallerThatFreezesDuringAWrite) {
  relay_.HoldFromCaller();
  relay_.HoldFromCallee();
  const AnyRef echo = callee_.At(caller_, caller_.echo);
  EXPECT_THAT(AwaitError(echo.Ask(MakeNote(1, 15 << 20), kPatience)),
              FailedWith(Outcome::kUnknown, "lost the connection"));
}

}  // namespace
}  // namespace troupe::test

#endif  // TROUPE_TEST_WITHOUT_GRPC
