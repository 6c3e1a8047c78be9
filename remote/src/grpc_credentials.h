#ifndef TROUPE_REMOTE_SRC_GRPC_CREDENTIALS_H_
#define TROUPE_REMOTE_SRC_GRPC_CREDENTIALS_H_

// Only grpc_transport.cc includes this, so that gRPC's headers are compiled
// once.
#include <grpc/grpc_security.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/version_info.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "troupe/remote/internal/renewed.h"
#include "troupe/remote/tls.h"

namespace troupe::remote_internal {

// Mutual TLS with the newest good files. gRPC's own file watcher would refuse
// every connection while a renewal is half done or wrong.
class RenewedServerCredentials final : public grpc::ServerCredentials {
 public:
  explicit RenewedServerCredentials(std::shared_ptr<Renewed<TlsPems>> pems)
      :
#if GRPC_CPP_VERSION_MINOR >= 64
        ServerCredentials(nullptr),
#endif
        pems_(std::move(pems)) {
  }

  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address,
                      grpc_server* server) override {
    grpc_server_credentials* credentials =
        grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(
                GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
                Fetch, this));
    const int port =
        grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  // gRPC calls it before each handshake, one call at a time.
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* context, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<RenewedServerCredentials*>(context);
    const std::shared_ptr<const TlsPems> now = self.pems_->Get();
    if (std::exchange(self.in_use_, now) == now)
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair pair = {now->key.c_str(),
                                             now->cert.c_str()};
    *config =
        grpc_ssl_server_certificate_config_create(now->ca.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const std::shared_ptr<Renewed<TlsPems>> pems_;
  std::shared_ptr<const TlsPems> in_use_;
};

// For one dial.
inline std::shared_ptr<grpc::ChannelCredentials> MemberCredentials(
    const TlsPems& pems, grpc::ChannelArguments& arguments) {
  arguments.SetSslTargetNameOverride(kMemberName);
  return grpc::SslCredentials({pems.ca, pems.key, pems.cert});
}

// For a client's channel, which outlives renewals. A template, since newer
// releases of gRPC have replaced the calls that name the provider.
template <class Options = grpc::experimental::TlsChannelCredentialsOptions>
std::shared_ptr<grpc::ChannelCredentials> WatchedCredentials(
    const TlsFiles& files) {
  const auto provider =
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          files.key, files.cert, files.ca, /*refresh_interval_sec=*/1);
  Options options;
  if constexpr (requires { &Options::set_root_certificate_provider; }) {
    options.set_root_certificate_provider(provider);
    options.set_identity_certificate_provider(provider);
  } else {
    options.set_certificate_provider(provider);
    options.watch_root_certs();
    options.watch_identity_key_cert_pairs();
  }
  return grpc::experimental::TlsCredentials(options);
}

inline bool IsFromMember(const grpc::ServerContext& call) {
  const std::shared_ptr<const grpc::AuthContext> peer = call.auth_context();
  return peer && std::ranges::count(
                     peer->FindPropertyValues(GRPC_PEER_DNS_PROPERTY_NAME),
                     grpc::string_ref(kMemberName)) > 0;
}

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_GRPC_CREDENTIALS_H_
