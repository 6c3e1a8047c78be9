#include "node/src/gateway/http.h"

#include <array>
#include <list>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "boost/asio/connect.hpp"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/steady_timer.hpp"
#include "boost/asio/write.hpp"
#include "boost/beast/core/flat_buffer.hpp"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/read.hpp"
#include "boost/beast/http/string_body.hpp"
#include "troupe/core/mutex.h"

namespace troupe::node {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Error = boost::system::error_code;
using Socket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;

constexpr size_t kLargeRead = 16 << 10;

HttpHeaders ReadHeaders(const http::fields& fields) {
  HttpHeaders headers;
  for (const auto& field : fields) {
    const auto [entry, fresh] = headers.try_emplace(
        absl::AsciiStrToLower(std::string(field.name_string())));
    absl::StrAppend(&entry->second, fresh ? "" : ", ",
                    std::string(field.value()));
  }
  return headers;
}

// All that comes before a body.
std::string Head(std::string first_line, const HttpHeaders& headers,
                 size_t body_bytes) {
  for (const auto& [name, value] : headers) {
    absl::StrAppend(&first_line, "\r\n", name, ": ", value);
  }
  absl::StrAppend(&first_line, "\r\ncontent-length: ", body_bytes, "\r\n\r\n");
  return first_line;
}

// Lets other threads run work on the server's thread while there is one.
class Inbox {
 public:
  explicit Inbox(asio::io_context* io) : io_(io) {}

  void Post(std::function<void()> work) {
    Lock lock(mutex_);
    if (io_ != nullptr) asio::post(*io_, std::move(work));
  }
  void Close() {
    Lock lock(mutex_);
    io_ = nullptr;
  }

 private:
  Mutex mutex_;
  asio::io_context* io_ ABSL_GUARDED_BY(mutex_);
};

class Connection;

// What a server and its connections share, all on the server's thread.
struct Site {
  const HttpServer::Options options;
  asio::io_context io{1};
  const std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>(&io);
  // The one that has gone longest without progress is first.
  std::list<std::shared_ptr<Connection>> connections;
  bool stopping = false;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Phase { kReading, kHandling, kWriting, kClosed };

  Connection(Site& site, Socket socket)
      : site_(site), socket_(std::move(socket)) {}

  Phase phase() const { return phase_; }
  Instant since() const { return since_; }

  void Start() {
    Error ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
    place_ =
        site_.connections.insert(site_.connections.end(), shared_from_this());
    ReadHeader();
  }

  void Close() {
    if (std::exchange(phase_, Phase::kClosed) == Phase::kClosed) return;
    Error ignored;
    socket_.close(ignored);
    site_.connections.erase(place_);  // This may be the last reference.
  }

 private:
  // One type for every completion, so that each operation compiles once.
  struct Then {
    void operator()(const Error& error, size_t /*bytes*/) const {
      if (self->phase_ == Phase::kClosed) return;
      error ? self->Fail(error) : (*self.*next)();
    }
    std::shared_ptr<Connection> self;
    void (Connection::*next)();
  };

  void Enter(Phase phase) {
    phase_ = phase;
    since_ = BootTime();
    site_.connections.splice(site_.connections.end(), site_.connections,
                             place_);
  }

  void ReadHeader() {
    if (site_.stopping) return Close();
    Enter(Phase::kReading);
    output_ = std::string();
    parser_.emplace();
    parser_->header_limit(site_.options.max_header_bytes);
    parser_->body_limit(site_.options.max_body_bytes);
    http::async_read_header(socket_, input_, *parser_,
                            Then{shared_from_this(), &Connection::InviteBody});
  }

  void InviteBody() {
    if (!boost::beast::iequals(parser_->get()[http::field::expect],
                               "100-continue")) {
      return ReadBody();
    }
    Write("HTTP/1.1 100 Continue\r\n\r\n", &Connection::ReadBody);
  }

  void ReadBody() {
    if (parser_->is_done()) return Handle();
    // Beast reads only as much at a time as the buffer has room for.
    if (parser_->content_length().value_or(0) > kLargeRead)
      input_.reserve(kLargeRead);
    http::async_read(socket_, input_, *parser_,
                     Then{shared_from_this(), &Connection::Handle});
  }

  void Handle() {
    Enter(Phase::kHandling);
    auto& message = parser_->get();
    site_.options.handle(
        {.method = std::string(message.method_string()),
         .target = std::string(message.target()),
         .body = std::move(message.body()),
         .headers = ReadHeaders(message)},
        [inbox = site_.inbox, weak = weak_from_this()](HttpResponse response) {
          inbox->Post([weak, response = std::move(response)]() mutable {
            if (const auto self = weak.lock()) {
              self->Answer(std::move(response), self->parser_->keep_alive());
            }
          });
        });
  }

  void Fail(const Error& error) {
    const bool malformed =
        error.category() == make_error_code(http::error::bad_method).category();
    if (phase_ != Phase::kReading || !malformed ||
        error == http::error::end_of_stream) {
      return Close();
    }
    const HttpServer::Options& options = site_.options;
    const auto too_large = [&](int status, const char* part, size_t limit) {
      return options.refuse(
          status,
          absl::StrCat("the request's ", part, " is larger than the limit of ",
                       FormatSize(limit)));
    };
    Answer(error == http::error::body_limit
               ? too_large(413, "body", options.max_body_bytes)
           : error == http::error::header_limit
               ? too_large(431, "header", options.max_header_bytes)
               : options.refuse(400, "not valid HTTP/1.1: " + error.message()),
           /*keep_alive=*/false);
  }

  void Answer(HttpResponse response, bool keep_alive) {
    if (phase_ == Phase::kClosed) return;
    Enter(Phase::kWriting);
    keep_alive = keep_alive && !site_.stopping;
    response.headers["connection"] = keep_alive ? "keep-alive" : "close";
    const std::string reason(
        http::obsolete_reason(http::int_to_status(response.status)));
    std::string bytes =
        Head(absl::StrCat("HTTP/1.1 ", response.status, " ", reason),
             response.headers, response.body.size());
    if (parser_->get().method() != http::verb::head) bytes += response.body;
    Write(std::move(bytes),
          keep_alive ? &Connection::ReadHeader : &Connection::Linger);
  }

  void Write(std::string bytes, void (Connection::*next)()) {
    output_ = std::move(bytes);
    asio::async_write(socket_, asio::buffer(output_),
                      Then{shared_from_this(), next});
  }

  // Closing with input unread would reset the connection, and the client could
  // lose the answer. So discard input until the client closes or time is up.
  void Linger() {
    if (site_.stopping) return Close();
    Error ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    output_.resize(kLargeRead);
    socket_.async_read_some(asio::buffer(output_),
                            Then{shared_from_this(), &Connection::Linger});
  }

  Site& site_;
  Socket socket_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
  Phase phase_ = Phase::kReading;
  Instant since_;
  boost::beast::flat_buffer input_{1 << 20};
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string output_;
};

class Server : public HttpServer {
 public:
  explicit Server(Options options) : site_{std::move(options)} {}

  ~Server() override {
    if (thread_.joinable()) {
      site_.inbox->Post([this] { site_.io.stop(); });
      thread_.join();
      Drain();
    }
    site_.inbox->Close();
  }

  // Throws boost::system::system_error.
  void Listen() {
    const HostPort& address = site_.options.address;
    const Tcp::endpoint endpoint =
        *Tcp::resolver(site_.io)
             .resolve(address.host, std::to_string(address.port))
             .begin();
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(Tcp::acceptor::reuse_address(true));
    acceptor_.bind(endpoint);
    acceptor_.listen();
  }

  void Start() override {
    Accept();
    Sweep();
    thread_ = std::thread([this] { site_.io.run(); });
  }

 private:
  using Phase = Connection::Phase;

  void Accept() {
    accepting_ = true;
    acceptor_.async_accept(site_.io.get_executor(), [this](const Error& error,
                                                           Socket socket) {
      // Out of descriptors, trying again at once would spin: Sweep does it.
      accepting_ = false;
      if (site_.stopping || (error && !CloseOneWaiting())) return;
      if (!error && (site_.connections.size() < site_.options.max_connections ||
                     CloseOneWaiting())) {
        std::make_shared<Connection>(site_, std::move(socket))->Start();
      }
      Accept();
    });
  }

  bool CloseOneWaiting() {
    for (const auto& connection : site_.connections) {
      if (connection->phase() == Phase::kHandling) continue;
      connection->Close();
      return true;
    }
    return false;
  }

  template <class Predicate>
  void CloseIf(Predicate predicate) {
    for (auto next = site_.connections.begin();
         next != site_.connections.end();) {
      Connection& connection = **next++;
      if (predicate(connection)) connection.Close();
    }
  }

  void Sweep() {
    const Duration timeout = site_.options.io_timeout;
    const Instant overdue = BootTime() - timeout;
    CloseIf([&](const Connection& connection) {
      return connection.phase() != Phase::kHandling &&
             connection.since() < overdue;
    });
    if (!accepting_) Accept();
    sweep_.expires_after(std::min<Duration>(timeout, std::chrono::seconds(1)));
    sweep_.async_wait([this](const Error&) {
      if (!site_.stopping) Sweep();
    });
  }

  void Drain() {
    site_.stopping = true;
    acceptor_.close();
    CloseIf([](const Connection& connection) {
      return connection.phase() == Phase::kReading;
    });
    site_.io.restart();
    const auto work = asio::make_work_guard(site_.io);
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (!site_.connections.empty() && site_.io.run_one_until(end) > 0) {
    }
  }

  Site site_;
  Tcp::acceptor acceptor_{site_.io};
  asio::steady_timer sweep_{site_.io};
  bool accepting_ = false;
  std::thread thread_;
};

class Client : public HttpClient {
 public:
  explicit Client(const HostPort& address) : address_(address) {}

  absl::Status Open(Duration timeout) {
    Error error;
    const auto endpoints = Tcp::resolver(io_).resolve(
        address_.host, std::to_string(address_.port), error);
    if (error) return absl::UnavailableError(error.message());
    asio::async_connect(
        socket_, endpoints,
        [this](const Error& outcome, const auto&) { Done{this}(outcome, 0); });
    return Await(timeout);
  }

  absl::StatusOr<HttpResponse> Send(const HttpRequest& request,
                                    Duration timeout) override {
    HttpHeaders headers = request.headers;
    headers.try_emplace("host", address_.ToString());
    const std::string bytes =
        Head(absl::StrCat(request.method, " ", request.target, " HTTP/1.1"),
             headers, request.body.size()) +
        request.body;
    asio::async_write(socket_, asio::buffer(bytes), Done{this});
    if (absl::Status sent = Await(timeout); !sent.ok()) return sent;

    http::response_parser<http::string_body> parser;
    parser.body_limit(1 << 30);
    parser.skip(request.method == "HEAD");
    http::async_read(socket_, input_, parser, Done{this});
    if (absl::Status read = Await(timeout); !read.ok()) return read;
    return HttpResponse{.status = static_cast<int>(parser.get().result_int()),
                        .body = std::move(parser.get().body()),
                        .headers = ReadHeaders(parser.get())};
  }

 private:
  struct Done {
    void operator()(const Error& error, size_t /*bytes*/) const {
      client->outcome_ = error;
    }
    Client* client;
  };

  // Runs the one operation that has been started.
  absl::Status Await(Duration timeout) {
    outcome_.reset();
    io_.restart();
    io_.run_for(timeout);
    if (outcome_) {
      return *outcome_ ? absl::UnavailableError(outcome_->message())
                       : absl::OkStatus();
    }
    Error ignored;
    socket_.close(ignored);
    io_.run();
    return absl::DeadlineExceededError("no answer within " +
                                       FormatDuration(timeout));
  }

  const HostPort address_;
  asio::io_context io_{1};
  Socket socket_{io_};
  boost::beast::flat_buffer input_;
  std::optional<Error> outcome_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(Options options) {
  const std::string address = options.address.ToString();
  try {
    auto server = std::make_unique<Server>(std::move(options));
    server->Listen();
    return server;
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", address,
                                               ": ", error.code().message()));
  }
}

absl::StatusOr<std::unique_ptr<HttpClient>> HttpClient::Connect(
    const HostPort& address, Duration timeout) {
  auto client = std::make_unique<Client>(address);
  if (absl::Status opened = client->Open(timeout); !opened.ok()) return opened;
  return client;
}

}  // namespace troupe::node
