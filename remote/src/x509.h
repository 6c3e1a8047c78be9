#ifndef TROUPE_REMOTE_SRC_X509_H_
#define TROUPE_REMOTE_SRC_X509_H_

// Reading certificates and keys with OpenSSL.
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <vector>

#include "troupe/remote/tls.h"

namespace troupe::remote_internal {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

inline Owned<BIO> Reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
          BIO_free_all};
}

// Empty if any is damaged, as in a file that is half written.
inline std::vector<Owned<X509>> ParseCertificates(const std::string& pem) {
  std::vector<Owned<X509>> all;
  const Owned<BIO> reader = Reader(pem);
  while (X509* one = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr))
    all.emplace_back(one, X509_free);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) all.clear();
  return all;
}

// Null if it is none.
inline Owned<EVP_PKEY> ParseKey(const std::string& pem) {
  char no_passphrase[] = "";  // Without one, OpenSSL asks at the terminal.
  return {PEM_read_bio_PrivateKey(Reader(pem).get(), nullptr, nullptr,
                                  no_passphrase),
          EVP_PKEY_free};
}

inline bool HasMemberName(X509& certificate) {
  return X509_check_host(&certificate, kMemberName, 0,
                         X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, nullptr) == 1;
}

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_X509_H_
