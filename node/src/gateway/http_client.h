#ifndef TROUPE_NODE_SRC_GATEWAY_HTTP_CLIENT_H_
#define TROUPE_NODE_SRC_GATEWAY_HTTP_CLIENT_H_

// Only http.cc includes this, so that Boost's headers are compiled once.
#include <openssl/x509v3.h>

#include <optional>
#include <string>
#include <utility>

#include "boost/asio/connect.hpp"
#include "node/src/gateway/http_wire.h"
#include "troupe/remote/tls.h"

namespace troupe::node::wire {

class BlockingClient : public HttpClient {
 public:
  BlockingClient(HostPort address, HttpCredentials credentials)
      : address_(std::move(address)), credentials_(std::move(credentials)) {}

  absl::Status Open(Duration timeout) {
    Error error;
    const auto endpoints = Tcp::resolver(io_).resolve(
        address_.host, std::to_string(address_.port), error);
    if (error) return absl::UnavailableError(error.message());
    asio::async_connect(
        wire_.socket(), endpoints,
        [this](const Error& outcome, const auto&) { Done{this}(outcome, 0); });
    const Instant deadline = BootTime() + timeout;
    const absl::Status connected = Await(deadline, timeout);
    return connected.ok() && credentials_.tls ? StartTls(deadline, timeout)
                                              : connected;
  }

  absl::StatusOr<HttpResponse> Send(const HttpRequest& request,
                                    Duration timeout) override {
    const Instant deadline = BootTime() + timeout;
    HttpHeaders headers = request.headers;
    headers.try_emplace("host", address_.ToString());
    if (!credentials_.token.empty())
      headers.try_emplace("authorization", "Bearer " + credentials_.token);
    std::string bytes =
        absl::StrCat(request.method, " ", request.target, " HTTP/1.1");
    AppendHeaders(headers, request.body.size(), bytes);
    bytes += request.body;
    wire_.Write(bytes, Done{this});
    if (absl::Status sent = Await(deadline, timeout); !sent.ok()) return sent;

    http::response_parser<http::string_body> parser;
    parser.body_limit(1 << 30);
    parser.skip(request.method == "HEAD");
    parser.eager(true);
    while (!parser.is_done()) {
      wire_.Read(kLargeRead, Done{this});
      if (absl::Status read = Await(deadline, timeout); !read.ok()) return read;
      if (const Error error = wire_.Feed(parser))
        return absl::UnavailableError(error.message());
    }
    return HttpResponse{.status = static_cast<int>(parser.get().result_int()),
                        .body = std::move(parser.get().body()),
                        .headers = ReadHeaders(parser.get())};
  }

 private:
  struct Done {
    void operator()(const Error& error, size_t /*bytes*/) const {
      client->outcome_ = error;
    }
    BlockingClient* client;
  };

  absl::Status StartTls(Instant deadline, Duration timeout) {
    const std::shared_ptr<ssl::context> context = NewTlsContext();
    const std::string& ca = credentials_.ca;
    Error error;
    ca.empty() ? context->set_default_verify_paths(error)
               : context->load_verify_file(ca, error);
    if (error) return Invalid("cannot read ", ca, ": ", error.message());
    context->set_verify_mode(ssl::verify_peer);
    SSL* const tls = wire_.UseTls(context);
    const char* const host = address_.host.c_str();
    asio::ip::make_address(host, error);
    if (error) SSL_set_tlsext_host_name(tls, host);  // Only names may go there.
    wire_.Handshake(ssl::stream_base::client, Done{this});
    const absl::Status shaken = Await(deadline, timeout);
    if (const auto why = SSL_get_verify_result(tls); why != X509_V_OK) {
      return absl::UnavailableError(
          absl::StrCat("its certificate is not trusted: ",
                       X509_verify_cert_error_string(why)));
    }
    if (!shaken.ok()) return shaken;
    X509* const peer = SSL_get0_peer_certificate(tls);
    if (X509_check_ip_asc(peer, host, 0) == 1 ||
        X509_check_host(peer, host, 0, 0, nullptr) == 1 ||
        (!ca.empty() && X509_check_host(peer, kMemberName, 0, 0, nullptr) == 1))
      return {};
    return absl::UnavailableError("its certificate is not for " +
                                  address_.host);
  }

  // Runs the one operation that has been started.
  absl::Status Await(Instant deadline, Duration timeout) {
    outcome_.reset();
    io_.restart();
    io_.run_for(deadline - BootTime());
    if (outcome_) {
      return *outcome_ ? absl::UnavailableError(outcome_->message())
                       : absl::OkStatus();
    }
    wire_.Close();
    io_.run();
    return absl::DeadlineExceededError("no answer within " +
                                       FormatDuration(timeout));
  }

  const HostPort address_;
  const HttpCredentials credentials_;
  asio::io_context io_{1};
  Wire wire_{Socket(io_)};
  std::optional<Error> outcome_;
};

}  // namespace troupe::node::wire

#endif  // TROUPE_NODE_SRC_GATEWAY_HTTP_CLIENT_H_
