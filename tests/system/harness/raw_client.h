#ifndef TROUPE_TESTS_SYSTEM_HARNESS_RAW_CLIENT_H_
#define TROUPE_TESTS_SYSTEM_HARNESS_RAW_CLIENT_H_

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "gtest/gtest.h"

namespace troupe::test {

// A connection to loopback that sends any bytes.
class RawClient {
 public:
  explicit RawClient(int port)
      : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address = {.sin_family = AF_INET,
                                 .sin_port = htons(port),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const timeval patience = {.tv_sec = 60};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address),
                      sizeof(address)),
              0);
  }
  RawClient(const RawClient&) = delete;
  ~RawClient() { close(socket_); }

  void Send(const std::string& bytes) const {
    EXPECT_EQ(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL),
              bytes.size());
  }

  // For bytes that the server may cut off.
  void Offer(const std::string& bytes) const {
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  // Reads until `mark` has come or, with none, until the server closes.
  std::string Read(const std::string& mark = "") const {
    std::string text;
    char byte;
    while (mark.empty() || !text.ends_with(mark)) {
      const ssize_t count = recv(socket_, &byte, 1, 0);
      EXPECT_FALSE(count < 0 && errno == EAGAIN) << "nothing after: " << text;
      if (count <= 0) break;
      text += byte;
    }
    return text;
  }

 private:
  const int socket_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_HARNESS_RAW_CLIENT_H_
