#ifndef TROUPE_REMOTE_TLS_H_
#define TROUPE_REMOTE_TLS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "troupe/remote/tls_files.h"

namespace grpc {
class ChannelArguments;
class ChannelCredentials;
}  // namespace grpc

namespace troupe {

// A certificate with this among its DNS names is a member's; any other is a
// client's. Whoever dials a node checks for this name and not for the address,
// so one certificate serves wherever its node runs.
inline constexpr char kMemberName[] = "troupe-node";

// The text of TlsFiles.
struct TlsPems {
  bool operator==(const TlsPems&) const = default;

  std::string ca;
  std::string cert;
  std::string key;
};

enum class TlsRole {
  kMember,      // Needs all three files, and a certificate with kMemberName.
  kClient,      // Needs all three files.
  kHttpServer,  // Needs no `ca`.
};

// Reads the files, and checks that they belong together, are in date and fit
// the role. An error names the file and what is wrong with it.
absl::StatusOr<TlsPems> ReadTls(const TlsFiles& files, TlsRole role);

// For a client's channel to a node, which must be made with `arguments`. Plain
// text if `files` is empty. Later connections use renewed files.
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>>
MakeChannelCredentials(const TlsFiles& files,
                       grpc::ChannelArguments& arguments);

}  // namespace troupe

#endif  // TROUPE_REMOTE_TLS_H_
