#include "node/src/gateway/http.h"

#include <pthread.h>

#include <algorithm>
#include <list>
#include <optional>
#include <thread>
#include <utility>

#include "boost/asio/post.hpp"
#include "boost/asio/steady_timer.hpp"
#include "node/src/gateway/http_client.h"
#include "node/src/gateway/http_wire.h"
#include "troupe/core/mutex.h"
#include "troupe/remote/tls.h"

namespace troupe::node {
namespace wire {
namespace {

// How many connections may wait for their request when all others are busy.
constexpr size_t kSpareConnections = 16;
// When memory is short, a client that has taken this long loses its share.
constexpr Duration kSlowClient = std::chrono::seconds(2);

// Lets other threads run work on the server's thread while there is one.
class Inbox {
 public:
  explicit Inbox(asio::io_context* io) : io_(io) {}

  template <class Work>
  void Post(Work work) {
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
  size_t handling = 0;  // How many of them wait for the handler.
  size_t buffered = 0;  // The bytes of their bodies.
  bool stopping = false;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Phase { kReading, kHandling, kWriting, kClosed };

  Connection(Site& site, Socket socket)
      : site_(site), wire_(std::move(socket)) {}

  Phase phase() const { return phase_; }
  Instant since() const { return since_; }

  // `tls` is null for plain text.
  void Start(std::shared_ptr<ssl::context> tls) {
    Error ignored;
    wire_.socket().set_option(Tcp::no_delay(true), ignored);
    place_ =
        site_.connections.insert(site_.connections.end(), shared_from_this());
    if (!tls) return AwaitRequest();
    wire_.UseTls(std::move(tls));
    wire_.Handshake(ssl::stream_base::server, To(&Connection::AwaitRequest));
  }

  void Close() {
    if (phase_ == Phase::kClosed) return;
    Enter(Phase::kClosed);
    Hold(0);
    wire_.Close();
    site_.connections.erase(place_);  // This may be the last reference.
  }

 private:
  // One type for every completion, so that each operation compiles once.
  struct Then {
    void operator()(const Error& error, size_t /*bytes*/) const {
      if (self->phase_ == Phase::kClosed) return;
      error ? self->Close() : (*self.*next)();
    }
    std::shared_ptr<Connection> self;
    void (Connection::*next)();
  };

  Then To(void (Connection::*next)()) { return {shared_from_this(), next}; }

  void Enter(Phase phase) {
    site_.handling -= phase_ == Phase::kHandling;
    site_.handling += phase == Phase::kHandling;
    phase_ = phase;
    since_ = BootTime();
    site_.connections.splice(site_.connections.end(), site_.connections,
                             place_);
  }

  // Sets this connection's share of the memory for bodies, and says whether
  // there is room for it. Small ones are bounded by the number of connections.
  bool Hold(size_t bytes) {
    if (bytes <= kLargeRead) bytes = 0;
    site_.buffered += bytes - std::exchange(held_, bytes);
    const auto fits = [&] {
      return bytes == 0 || site_.buffered == bytes ||
             site_.buffered <= site_.options.max_buffered_bytes;
    };
    for (auto next = site_.connections.begin();
         !fits() && next != site_.connections.end();) {
      Connection& other = **next++;
      if (BootTime() - other.since_ < kSlowClient) break;
      if (&other != this && other.held_ > 0 && other.phase_ != Phase::kHandling)
        other.Close();
    }
    return fits();
  }

  void AwaitRequest() {
    if (site_.stopping) return Close();
    Enter(Phase::kReading);
    Hold(0);
    if (output_.capacity() > kLargeRead) std::string().swap(output_);
    parser_.emplace();
    parser_->header_limit(site_.options.max_header_bytes);
    parser_->body_limit(site_.options.max_body_bytes);
    header_bytes_ = 0;
    ReadHeader();
  }

  void ReadHeader() {
    const size_t before = wire_.unparsed();
    const Error error = wire_.Feed(*parser_);
    // Beast's own limit counts anew after each piece that it takes.
    header_bytes_ += before - wire_.unparsed();
    const bool done = parser_->is_header_done();
    if (error) return Refuse(error);
    if (header_bytes_ + (done ? 0 : wire_.unparsed()) >
        site_.options.max_header_bytes)
      return Refuse(http::error::header_limit);
    done ? Admit() : wire_.Read(kSmallRead, To(&Connection::ReadHeader));
  }

  void Admit() {
    const auto& message = parser_->get();
    request_ = {.method = std::string(message.method_string()),
                .target = std::string(message.target()),
                .headers = ReadHeaders(message)};
    const absl::Status verdict =
        site_.options.admit ? site_.options.admit(request_) : absl::OkStatus();
    if (!verdict.ok()) {
      return Refuse(absl::IsUnauthenticated(verdict) ? 401 : 403,
                    std::string(verdict.message()));
    }
    if (parser_->is_done()) return Handle();
    Enter(Phase::kReading);
    parser_->eager(true);
    if (!boost::beast::iequals(message[http::field::expect], "100-continue"))
      return ReadBody();
    output_ = "HTTP/1.1 100 Continue\r\n\r\n";
    wire_.Write(output_, To(&Connection::ReadBody));
  }

  void ReadBody() {
    if (const Error error = wire_.Feed(*parser_)) return Refuse(error);
    // Beast reserves the stated length, which a client need never send.
    std::string piece;
    piece.swap(parser_->get().body());
    request_.body += piece;
    if (!Hold(request_.body.size())) {
      return Refuse(429,
                    "the bodies of the requests in progress are larger "
                    "than the limit of " +
                        FormatSize(site_.options.max_buffered_bytes));
    }
    if (parser_->is_done()) return Handle();
    // What is left is an unfinished chunk header or trailer.
    if (wire_.unparsed() > site_.options.max_header_bytes)
      return Refuse(http::error::header_limit);
    wire_.Read(kLargeRead, To(&Connection::ReadBody));
  }

  void Handle() {
    if (site_.handling >= site_.options.max_connections && !IsProbe(request_)) {
      return Refuse(429, absl::StrCat("this node has ", site_.handling,
                                      " busy connections, which is the limit"));
    }
    Enter(Phase::kHandling);
    site_.options.handle(
        std::move(request_),
        [inbox = site_.inbox, weak = weak_from_this()](HttpResponse response) {
          inbox->Post([weak, response = std::move(response)] {
            if (const auto self = weak.lock())
              self->Answer(response, self->parser_->keep_alive());
          });
        });
  }

  void Refuse(const Error& error) {
    const auto too_large = [&](int status, const char* part, size_t limit) {
      Refuse(status,
             absl::StrCat("the request's ", part,
                          " is larger than the limit of ", FormatSize(limit)));
    };
    error == http::error::body_limit
        ? too_large(413, "body", site_.options.max_body_bytes)
    : error == http::error::header_limit
        ? too_large(431, "header", site_.options.max_header_bytes)
        : Refuse(400, "not valid HTTP/1.1: " + error.message());
  }

  void Refuse(int status, const std::string& cause) {
    std::string().swap(request_.body);
    HttpResponse response = site_.options.refuse(status, cause);
    if (status == 401) response.headers["www-authenticate"] = "Bearer";
    Answer(response, /*keep_alive=*/false);
  }

  void Answer(const HttpResponse& response, bool keep_alive) {
    if (phase_ == Phase::kClosed) return;
    Enter(Phase::kWriting);
    Hold(response.body.size());  // Even with no room: the work is done.
    keep_alive = keep_alive && !site_.stopping;
    const auto reason =
        http::obsolete_reason(http::int_to_status(response.status));
    output_.clear();
    absl::StrAppend(&output_, "HTTP/1.1 ", response.status, " ",
                    absl::string_view(reason.data(), reason.size()),
                    "\r\nconnection: ", keep_alive ? "keep-alive" : "close");
    AppendHeaders(response.headers, response.body.size(), output_);
    if (parser_->get().method() != http::verb::head) output_ += response.body;
    wire_.Write(output_, To(keep_alive ? &Connection::AwaitRequest
                                       : &Connection::Linger));
  }

  // Closing with input unread would reset the connection, and the client could
  // lose the answer. So discard input until the client closes or time is up.
  void Linger() {
    if (site_.stopping) return Close();
    wire_.HangUp();
    wire_.Read(kLargeRead, To(&Connection::Linger));
  }

  Site& site_;
  Wire wire_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
  Phase phase_ = Phase::kReading;
  Instant since_ = BootTime();
  size_t held_ = 0;
  size_t header_bytes_ = 0;
  std::optional<http::request_parser<http::string_body>> parser_;
  HttpRequest request_;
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
    if (const Error error = RenewTls())
      throw boost::system::system_error(error);
  }

  void Start() override {
    Accept();
    Sweep();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "troupe-http");
      site_.io.run();
    });
  }

 private:
  using Phase = Connection::Phase;

  void Accept() {
    accepting_ = true;
    acceptor_.async_accept(
        site_.io.get_executor(), [this](const Error& error, Socket socket) {
          // Out of descriptors, trying again at once would spin: Sweep does it.
          accepting_ = false;
          if (site_.stopping || (error && !CloseOneWaiting())) return;
          if (!error) {
            if (IsFull()) CloseOneWaiting();
            RenewTls();  // If that fails, the last good context stays.
            std::make_shared<Connection>(site_, std::move(socket))->Start(tls_);
          }
          Accept();
        });
  }

  bool IsFull() const {
    const size_t open = site_.connections.size();
    const size_t limit = site_.options.max_connections;
    return open >= limit &&
           open - site_.handling >= std::min(limit, kSpareConnections);
  }

  Error RenewTls() {
    if (!site_.options.certificate) return {};
    const std::shared_ptr<const TlsPems> pems = site_.options.certificate();
    if (std::exchange(pems_, pems) == pems) return {};
    const std::shared_ptr<ssl::context> context = NewTlsContext();
    Error error;
    context->use_certificate_chain(asio::buffer(pems->cert), error);
    if (!error)
      context->use_private_key(asio::buffer(pems->key), context->pem, error);
    if (!error) tls_ = context;
    return error;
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
  std::shared_ptr<const TlsPems> pems_;
  std::shared_ptr<ssl::context> tls_;
  bool accepting_ = false;
  std::thread thread_;
};

}  // namespace
}  // namespace wire

absl::string_view PathOf(const HttpRequest& request) {
  return absl::string_view(request.target).substr(0, request.target.find('?'));
}

bool IsProbe(const HttpRequest& request) {
  return PathOf(request) == "/healthz" || PathOf(request) == "/readyz";
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(Options options) {
  const std::string address = options.address.ToString();
  try {
    auto server = std::make_unique<wire::Server>(std::move(options));
    server->Listen();
    return server;
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", address,
                                               ": ", error.code().message()));
  }
}

absl::StatusOr<std::unique_ptr<HttpClient>> HttpClient::Connect(
    const HostPort& address, Duration timeout, HttpCredentials credentials) {
  auto client =
      std::make_unique<wire::BlockingClient>(address, std::move(credentials));
  if (absl::Status opened = client->Open(timeout); !opened.ok()) return opened;
  return client;
}

}  // namespace troupe::node
