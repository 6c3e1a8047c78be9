#ifndef TROUPE_PERSISTENCE_REDIS_SRC_CONNECTION_H_
#define TROUPE_PERSISTENCE_REDIS_SRC_CONNECTION_H_

#include <hiredis/hiredis.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace troupe::redis {

struct Address {
  // No error repeats any part of `url`.
  static absl::StatusOr<Address> Parse(std::string_view url);

  std::string user;
  std::string password;
  std::string host;
  int port = 6379;
  int database = 0;
};

// Commands to send together. Add as many words as Begin announced.
class Commands {
 public:
  Commands() = default;
  Commands(std::initializer_list<std::string_view> words);

  Commands& Begin(size_t words);
  Commands& Add(std::string_view word);
  Commands& Add(uint64_t number);

  const std::string& bytes() const { return bytes_; }

 private:
  void AddHeader(char type, size_t count);

  std::string bytes_;
};

struct FreeReply {
  void operator()(redisReply* reply) const { freeReplyObject(reply); }
};
using Reply = std::unique_ptr<redisReply, FreeReply>;

// These give nothing, or 0, for a reply of another type.
std::string_view TextOf(const redisReply* reply);
uint64_t NumberOf(const redisReply* reply);  // Also from decimal text.
std::span<redisReply* const> ItemsOf(const redisReply* reply);

// Blocking, and of no use after an error. Not thread-safe.
class Connection {
 public:
  // Logs in and selects the database.
  static absl::StatusOr<Connection> Open(const Address& address);

  absl::Status Send(const Commands& commands);
  // The server's error replies become errors.
  absl::StatusOr<Reply> Receive();
  // Takes `count` replies. Gives the first error, or else the last reply.
  absl::StatusOr<Reply> ReceiveLast(size_t count);
  // For one command.
  absl::StatusOr<Reply> Call(const Commands& command);

  // "Redis at HOST:PORT".
  const std::string& name() const { return name_; }

 private:
  explicit Connection(const Address& address);

  absl::StatusOr<Reply> ReceiveAny();
  absl::Status LogIn(const Address& address);
  absl::Status Broken(int error_number, std::string_view otherwise) const;

  std::string name_;
  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
};

}  // namespace troupe::redis

#endif  // TROUPE_PERSISTENCE_REDIS_SRC_CONNECTION_H_
