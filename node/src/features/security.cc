// TLS, the HTTP token, and the command that makes both.
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "node/src/feature.h"
#include "node/src/gateway/guard.h"
#include "troupe/node/security_config.h"
#include "troupe/remote/certificates.h"
#include "troupe/remote/grpc_transport.h"
#include "troupe/remote/internal/renewed.h"
#include "troupe/remote/tls.h"

namespace troupe::node {
namespace {

bool IsOffLoopback(const std::string& address) {
  return !address.empty() && !IsLoopback(ParseAddress(address)->host);
}

Binding DefineTls(TlsFiles& files, TlsRole role, Keys keys) {
  keys.push_back({"key", "The certificate's private key.", Path(&files.key)});
  return Section(std::move(keys)).Check([&files, role] {
    return files.empty() ? Verdict() : ToVerdict(ReadTls(files, role).status());
  });
}

class SecurityPart final : public Part {
 public:
  explicit SecurityPart(NodeHost& host)
      : host_(host), config_(host.config().Section<SecurityConfig>()) {}

  absl::Status AdjustHttp(HttpOptions& http) override {
    http.max_connections =
        FitDescriptors("max_connections", http.max_connections);
    http.max_buffered_bytes = config_.max_buffered;
    const Logger& log = host_.system().log();
    const auto token = Renewed<std::string>::Open(
        "the HTTP token",
        [given = config_.token, file = config_.token_file] {
          return file.empty() ? given : ReadToken(file);
        },
        log);
    if (!token.ok()) return Blame({"gateway", "token_file"}, token.status());
    http.admit = [token = *token](const HttpRequest& request) {
      return Admit(request, *token->Get());
    };
    if (config_.https.empty()) return {};
    const auto pems = Renewed<TlsPems>::Open(
        "the HTTPS certificate",
        [files = config_.https] {
          return ReadTls(files, TlsRole::kHttpServer);
        },
        log);
    if (!pems.ok()) return Blame({"gateway", "tls"}, pems.status());
    http.certificate = [pems = *pems] { return pems->Get(); };
    return {};
  }

  absl::Status AdjustRemote(RemoteOptions&, GrpcOptions& grpc) override {
    grpc.tls = config_.tls;
    grpc.insecure = host_.config().insecure;
    grpc.max_connections =
        FitDescriptors("max_grpc_connections", config_.max_grpc_connections);
    return {};
  }

 private:
  // Lowers one of the two limits on connections, so that callers cannot take
  // the descriptors that the node needs for its files, stores and dials.
  size_t FitDescriptors(const char* key, size_t connections) const {
    constexpr rlim_t kMostReserved = 1024;
    rlimit files = {RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &files);
    const rlim_t room =
        files.rlim_cur - std::min(files.rlim_cur / 2, kMostReserved);
    const size_t both =
        config_.max_grpc_connections +
        (host_.config().http.empty() ? 0
                                     : host_.config().gateway.max_connections);
    if (both <= room) return connections;
    const size_t fitted = std::max<size_t>(connections * room / both, 1);
    host_.system().log().Write(
        LogLevel::kWarning, "node",
        absl::StrCat("gateway.", key, " is lowered to ", fitted,
                     ", since the process may have only ", files.rlim_cur,
                     " files open"));
    return fitted;
  }

  NodeHost& host_;
  const SecurityConfig& config_;
};

int RunCerts(const Arguments& arguments) {
  CertificateOrder order = {.folder = arguments.Text("FOLDER"),
                            .hosts = arguments.List("--hosts")};
  if (arguments.Has("--nodes") || arguments.Has("--clients")) {
    order.nodes = arguments.List("--nodes");
    order.clients = arguments.List("--clients");
  }
  if (const auto days = arguments.Integer("--days"))
    order.valid_for = std::chrono::days(*days);
  const auto written = IssueCertificates(order);
  if (written.ok()) return Print(absl::StrJoin(*written, "\n") + "\n");
  return Fail(
      absl::IsInvalidArgument(written.status()) ? kExitBadInput : kExitFailed,
      written.status().message());
}

class Security final : public Feature {
 public:
  Keys TopKeys(Config& config, const Types&) const override {
    TlsFiles& files = config.Section<SecurityConfig>().tls;
    return {
        {"tls",
         "Mutual TLS between nodes and for gRPC clients, from PEM files "
         "such as `troupe certs` makes. Renewed files need no restart.",
         DefineTls(files, TlsRole::kMember,
                   {{"ca", "The authorities whose certificates are trusted.",
                     Path(&files.ca)},
                    {"cert", "This node's certificate.", Path(&files.cert)}})}};
  }

  Keys GatewayKeys(Config& config) const override {
    SecurityConfig& c = config.Section<SecurityConfig>();
    return {
        {"max_buffered", "The bodies of all HTTP calls in progress together.",
         Size(&c.max_buffered, 1 << 10, int64_t{1} << 40)},
        {"max_grpc_connections",
         "Of clients and peers together. Each peer takes up to two.",
         Integer(&c.max_grpc_connections, 8, 1'000'000)},
        {"token", "What HTTP callers must present as a bearer token.",
         Secret(&c.token, CheckToken)},
        {"token_file", "A file with that token. A new one needs no restart.",
         Path(
             &c.token_file,
             [](const std::string& path) { return ReadToken(path).status(); })},
        {"tls", "Makes `node.http` speak HTTPS. Renewed files need no restart.",
         DefineTls(c.https, TlsRole::kHttpServer,
                   {{"cert", "A PEM certificate: the node's own will do.",
                     Path(&c.https.cert)}})}};
  }

  Verdict Check(const Config& config, const Types&) const override {
    const SecurityConfig& c = config.Section<SecurityConfig>();
    if (!c.token.empty() && !c.token_file.empty()) {
      return Problem{{"gateway", "token_file"},
                     "cannot be set together with gateway.token"};
    }
    if (IsOffLoopback(config.http) && c.token.empty() && c.token_file.empty()) {
      return Problem{{"node", "http"},
                     Quote(config.http) +
                         " is not a loopback address, so callers must present "
                         "a token; set gateway.token or gateway.token_file"};
    }
    return {};
  }

  std::unique_ptr<Part> MakePart(NodeHost& host) const override {
    return std::make_unique<SecurityPart>(host);
  }

  std::vector<Command> Commands() const override {
    const auto names = [](const char* name, const char* doc, const char* each) {
      return Option{
          .name = name, .doc = doc, .kind = Option::kList, .value_name = each};
    };
    return {
        {.name = "certs",
         .summary = "Make an authority, certificates and an HTTP token, or "
                    "renew certificates.",
         .examples = {"tls", "tls --nodes a --nodes b --hosts shop.example.com",
                      "tls --clients alice --days 30"},
         .options = {{.name = "FOLDER",
                      .doc = "Where the files go. An authority or token that "
                             "is there is kept",
                      .required = true},
                     names("--nodes",
                           "Nodes to certify. With neither this nor --clients: "
                           "`node` and `client`",
                           "NAME"),
                     names("--clients", "Clients to certify", "NAME"),
                     names("--hosts",
                           "Names and addresses by which browsers and other "
                           "programs reach the nodes",
                           "HOST"),
                     Positive("--days",
                              "How long the certificates are valid (365)",
                              3650)},
         .run = RunCerts}};
  }
};

}  // namespace

std::unique_ptr<Feature> SecurityFeature() {
  return std::make_unique<Security>();
}

}  // namespace troupe::node
