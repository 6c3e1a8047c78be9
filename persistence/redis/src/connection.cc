#include "persistence/redis/src/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <charconv>
#include <system_error>

#include "absl/strings/str_format.h"
#include "persistence/src/server_store.h"
#include "troupe/core/path.h"

namespace troupe::redis {
namespace {

using persistence::kServerTimeout;

constexpr timeval kTimeout = {.tv_sec = kServerTimeout.count()};
constexpr size_t kNowhere = std::string_view::npos;

absl::Status BadUrl(std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s; the form is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]",
      cause));
}

bool ParseNumber(std::string_view text, int& number) {
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end && number >= 0;
}

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view url) {
  constexpr std::string_view kScheme = "redis://";
  if (url.starts_with("rediss://")) {
    return BadUrl("TLS to Redis is not supported, so use a tunnel");
  }
  if (!url.starts_with(kScheme)) return BadUrl("this is no Redis URL");
  url.remove_prefix(kScheme.size());

  Address address;
  if (const size_t at = url.rfind('@'); at != kNowhere) {
    const std::string_view login = url.substr(0, at);
    // As for redis-cli, a word with no colon is a password.
    const size_t colon = login.find(':');
    const auto user =
        PercentDecode(login.substr(0, colon == kNowhere ? 0 : colon));
    const auto password = PercentDecode(login.substr(colon + 1));
    if (!user.ok() || !password.ok()) {
      return BadUrl("write a % in the user or password as %25");
    }
    address.user = *user;
    address.password = *password;
    url.remove_prefix(at + 1);
  }
  if (url.find_first_of("?#") != kNowhere) {
    return BadUrl("a Redis URL takes no parameters");
  }
  if (const size_t slash = url.find('/'); slash != kNowhere) {
    const std::string_view database = url.substr(slash + 1);
    if (!database.empty() && !ParseNumber(database, address.database)) {
      return BadUrl("the database is not a number");
    }
    url = url.substr(0, slash);
  }
  if (const size_t colon = url.rfind(':');
      colon != kNowhere && !url.ends_with(']')) {
    if (!ParseNumber(url.substr(colon + 1), address.port) ||
        address.port == 0 || address.port > 65535) {
      return BadUrl("the port is not a number from 1 to 65535");
    }
    url = url.substr(0, colon);
  }
  if (url.starts_with('[') && url.ends_with(']')) {
    url = url.substr(1, url.size() - 2);
  } else if (url.find(':') != kNowhere) {
    return BadUrl("the host holds a colon");
  }
  if (url.empty()) return BadUrl("the host is missing");
  address.host = url;
  return address;
}

Commands::Commands(std::initializer_list<std::string_view> words) {
  Begin(words.size());
  for (const std::string_view word : words) Add(word);
}

Commands& Commands::Begin(size_t words) {
  AddHeader('*', words);
  return *this;
}

Commands& Commands::Add(std::string_view word) {
  AddHeader('$', word.size());
  bytes_.append(word).append("\r\n");
  return *this;
}

Commands& Commands::Add(uint64_t number) {
  char text[20];
  return Add(
      std::string_view(text, std::to_chars(text, text + 20, number).ptr));
}

void Commands::AddHeader(char type, size_t count) {
  char text[24] = {type};
  char* end = std::to_chars(text + 1, text + 21, count).ptr;
  *end++ = '\r';
  *end++ = '\n';
  bytes_.append(text, end - text);
}

std::string_view TextOf(const redisReply* reply) {
  return {reply->str, reply->len};
}

uint64_t NumberOf(const redisReply* reply) {
  uint64_t number = reply->integer;
  std::from_chars(reply->str, reply->str + reply->len, number);
  return number;
}

std::span<redisReply* const> ItemsOf(const redisReply* reply) {
  return {reply->element, reply->elements};
}

Connection::Connection(const Address& address)
    : name_(absl::StrFormat("Redis at %s:%d", address.host, address.port)),
      context_(
          redisConnectWithTimeout(address.host.c_str(), address.port, kTimeout),
          &redisFree) {}

absl::StatusOr<Connection> Connection::Open(const Address& address) {
  Connection connection(address);
  redisContext* const context = connection.context_.get();
  if (context == nullptr) return connection.Broken(ENOMEM, "");
  if (context->err != 0 || redisSetTimeout(context, kTimeout) != REDIS_OK ||
      redisEnableKeepAlive(context) != REDIS_OK) {
    return connection.Broken(0, context->errstr);
  }
  fcntl(context->fd, F_SETFD, FD_CLOEXEC);
  absl::Status status = connection.LogIn(address);
  if (status.ok()) {
    status =
        connection.Call({"SELECT", std::to_string(address.database)}).status();
  }
  if (!status.ok()) return status;
  return connection;
}

absl::Status Connection::LogIn(const Address& address) {
  if (address.user.empty() && address.password.empty()) return {};
  const absl::Status sent = Send(
      address.user.empty() ? Commands{"AUTH", address.password}
                           : Commands{"AUTH", address.user, address.password});
  const absl::StatusOr<Reply> reply = sent.ok() ? ReceiveAny() : sent;
  if (!reply.ok() || (*reply)->type != REDIS_REPLY_ERROR) return reply.status();
  // The server's own words may quote the password.
  if (TextOf(reply->get()).starts_with("ERR max number of clients")) {
    return Broken(0, "it has too many clients");
  }
  return absl::UnauthenticatedError(name_ + " refused the user or password");
}

// hiredis would write without MSG_NOSIGNAL, and SIGPIPE would end the process.
absl::Status Connection::Send(const Commands& commands) {
  for (std::string_view rest = commands.bytes(); !rest.empty();) {
    const ssize_t sent = send(context_->fd, rest.data(), rest.size(),
                              MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      rest.remove_prefix(sent);
      continue;
    }
    if (errno != EAGAIN) return Broken(errno, "");
    pollfd socket = {.fd = context_->fd, .events = POLLOUT};
    if (poll(&socket, 1, kTimeout.tv_sec * 1000) == 0)
      return Broken(EAGAIN, "");
  }
  return {};
}

absl::StatusOr<Reply> Connection::ReceiveAny() {
  void* reply = nullptr;
  if (redisGetReply(context_.get(), &reply) != REDIS_OK) {
    return Broken(context_->err == REDIS_ERR_IO ? errno : 0, context_->errstr);
  }
  return Reply(static_cast<redisReply*>(reply));
}

absl::StatusOr<Reply> Connection::Receive() {
  absl::StatusOr<Reply> reply = ReceiveAny();
  if (!reply.ok() || (*reply)->type != REDIS_REPLY_ERROR) return reply;
  std::string_view text = TextOf(reply->get());
  text = text.substr(0, text.find(" script: "));
  if (text.starts_with("NOAUTH")) {
    return absl::UnauthenticatedError(name_ + " needs a password");
  }
  // Redis tests for a lack of memory only at a script's first write.
  const absl::StatusCode code =
      text.find("OOM command not allowed") != kNowhere
          ? absl::StatusCode::kResourceExhausted
      : text.starts_with("NOPERM") || text.starts_with("ERR")
          ? absl::StatusCode::kFailedPrecondition
          : absl::StatusCode::kUnavailable;
  return absl::Status(code, absl::StrFormat("%s: %s", name_, text));
}

absl::StatusOr<Reply> Connection::ReceiveLast(size_t count) {
  absl::StatusOr<Reply> last = Receive();
  while (--count > 0 && context_->err == 0) {
    absl::StatusOr<Reply> next = Receive();
    if (last.ok() || context_->err != 0) last = std::move(next);
  }
  return last;
}

absl::StatusOr<Reply> Connection::Call(const Commands& command) {
  if (absl::Status sent = Send(command); !sent.ok()) return sent;
  return Receive();
}

absl::Status Connection::Broken(int error_number,
                                std::string_view otherwise) const {
  std::string cause(otherwise);
  if (error_number == EAGAIN) {
    cause = absl::StrFormat("no answer within %ds", kServerTimeout.count());
  } else if (error_number != 0) {
    cause = std::generic_category().message(error_number);
  }
  return absl::UnavailableError(
      absl::StrFormat("%s is out of reach: %s", name_, cause));
}

}  // namespace troupe::redis
