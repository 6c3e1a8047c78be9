#ifndef TROUPE_REMOTE_CERTIFICATES_H_
#define TROUPE_REMOTE_CERTIFICATES_H_

// What `troupe certs` does.
#include <chrono>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/time.h"
#include "troupe/remote/tls_files.h"

namespace troupe {

struct CertificateOrder {
  // The files of one of `nodes` or `clients`.
  TlsFiles FilesOf(const std::string& name) const;

  std::string folder;
  std::vector<std::string> nodes = {"node"};
  std::vector<std::string> clients = {"client"};
  // DNS names and IP addresses by which programs other than Troupe's reach the
  // nodes, besides loopback and each node's name. With none, a renewed
  // certificate keeps those that it had.
  std::vector<std::string> hosts;
  Duration valid_for = std::chrono::days(365);
};

// Writes NAME.crt and NAME.key for each name, over any that are there. Makes an
// authority (ca.crt, ca.key) and a token for HTTP (token) only if the folder
// has none. Gives the paths that it wrote.
absl::StatusOr<std::vector<std::string>> IssueCertificates(
    const CertificateOrder& order);

}  // namespace troupe

#endif  // TROUPE_REMOTE_CERTIFICATES_H_
