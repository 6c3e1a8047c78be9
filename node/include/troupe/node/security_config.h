#ifndef TROUPE_NODE_SECURITY_CONFIG_H_
#define TROUPE_NODE_SECURITY_CONFIG_H_

#include <cstddef>
#include <string>

#include "troupe/remote/tls_files.h"

namespace troupe {

// A section of Config. docs/security.md describes it.
struct SecurityConfig {
  TlsFiles tls;    // For `listen`, and for dialing peers.
  TlsFiles https;  // For `http`. It has no `ca`.

  // What HTTP callers must present. At most one of the two is set.
  std::string token;
  std::string token_file;

  size_t max_buffered = 128 << 20;
  size_t max_grpc_connections = 4000;
};

}  // namespace troupe

#endif  // TROUPE_NODE_SECURITY_CONFIG_H_
