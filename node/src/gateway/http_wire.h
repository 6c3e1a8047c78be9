#ifndef TROUPE_NODE_SRC_GATEWAY_HTTP_WIRE_H_
#define TROUPE_NODE_SRC_GATEWAY_HTTP_WIRE_H_

// What the HTTP server and client share. Only http.cc includes this, so that
// Boost's headers are compiled once.
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "boost/asio/io_context.hpp"
#include "boost/asio/ip/tcp.hpp"
#include "boost/asio/ssl/context.hpp"
#include "boost/asio/ssl/stream.hpp"
#include "boost/asio/write.hpp"
#include "boost/beast/core/flat_buffer.hpp"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/string_body.hpp"
#include "node/src/gateway/http.h"

namespace troupe::node::wire {

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace ssl = asio::ssl;
using Tcp = asio::ip::tcp;
using Error = boost::system::error_code;
using Socket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;

inline constexpr size_t kSmallRead = 2 << 10;
inline constexpr size_t kLargeRead = 16 << 10;

// A socket, in plain text or TLS, and what has been read from it. An operation
// ends with `done(error, bytes)`.
class Wire {
 public:
  explicit Wire(Socket socket) : socket_(std::move(socket)) {}

  Socket& socket() { return socket_; }
  size_t unparsed() const { return input_.size(); }

  SSL* UseTls(std::shared_ptr<ssl::context> context) {
    context_ = std::move(context);
    return tls_.emplace(socket_, *context_).native_handle();
  }

  template <class Done>
  void Handshake(ssl::stream_base::handshake_type side, Done done) {
    tls_->async_handshake(side, [done](const Error& error) { done(error, 0); });
  }

  template <class Done>
  void Read(size_t most, Done done) {
    auto commit = [this, done = std::move(done)](const Error& error,
                                                 size_t bytes) {
      input_.commit(bytes);
      done(error, bytes);
    };
    tls_ ? tls_->async_read_some(input_.prepare(most), std::move(commit))
         : socket_.async_read_some(input_.prepare(most), std::move(commit));
  }

  template <class Done>
  void Write(const std::string& bytes, Done done) {
    tls_ ? asio::async_write(*tls_, asio::buffer(bytes), std::move(done))
         : asio::async_write(socket_, asio::buffer(bytes), std::move(done));
  }

  // Parses what has been read. It stops at the end of a header, unless `parser`
  // is eager. To need more input is no error.
  template <class Parser>
  Error Feed(Parser& parser) {
    Error error;
    if (input_.size() > 0) input_.consume(parser.put(input_.data(), error));
    return error == http::error::need_more ? Error() : error;
  }

  // Ends the output. What comes in from now on is not decrypted.
  void HangUp() {
    Error ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    tls_.reset();
    input_.clear();
  }

  void Close() {
    Error ignored;
    socket_.close(ignored);
  }

 private:
  Socket socket_;
  std::shared_ptr<ssl::context> context_;
  std::optional<ssl::stream<Socket&>> tls_;
  boost::beast::flat_buffer input_;
};

inline std::shared_ptr<ssl::context> NewTlsContext() {
  auto context = std::make_shared<ssl::context>(ssl::context::tls);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  return context;
}

inline HttpHeaders ReadHeaders(const http::fields& fields) {
  HttpHeaders headers;
  for (const auto& field : fields) {
    const auto name = field.name_string();
    const auto value = field.value();
    const auto [entry, fresh] =
        headers.try_emplace(absl::AsciiStrToLower({name.data(), name.size()}));
    entry->second.append(fresh ? "" : ", ").append(value.data(), value.size());
  }
  return headers;
}

// Adds all that comes between a message's first line and its body.
inline void AppendHeaders(const HttpHeaders& headers, size_t body_bytes,
                          std::string& out) {
  for (const auto& [name, value] : headers) {
    absl::StrAppend(&out, "\r\n", name, ": ", value);
  }
  absl::StrAppend(&out, "\r\ncontent-length: ", body_bytes, "\r\n\r\n");
}

}  // namespace troupe::node::wire

#endif  // TROUPE_NODE_SRC_GATEWAY_HTTP_WIRE_H_
