#ifndef TROUPE_REMOTE_TLS_FILES_H_
#define TROUPE_REMOTE_TLS_FILES_H_

#include <string>

namespace troupe {

// The paths of PEM files, such as `troupe certs` makes. All empty is plain
// text.
struct TlsFiles {
  bool empty() const { return ca.empty() && cert.empty() && key.empty(); }
  bool operator==(const TlsFiles&) const = default;

  std::string ca;    // The authorities whose certificates are trusted.
  std::string cert;  // This end's certificate, then any intermediate ones.
  std::string key;   // Its private key, with no passphrase.
};

}  // namespace troupe

#endif  // TROUPE_REMOTE_TLS_FILES_H_
