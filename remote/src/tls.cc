#include "troupe/remote/tls.h"

#include <cerrno>
#include <fstream>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "remote/src/x509.h"
#include "troupe/remote/internal/renewed.h"

namespace troupe {
namespace {

using remote_internal::Owned;
using remote_internal::ParseCertificates;

constexpr size_t kLargestFile = 1 << 20;

absl::Status Wrong(const std::string& file, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(file, " ", cause));
}

// A member is the server of some connections and the client of others.
absl::Status CheckMember(const TlsFiles& files,
                         const std::vector<Owned<X509>>& chain,
                         const std::vector<Owned<X509>>& authorities) {
  if (!remote_internal::HasMemberName(*chain[0])) {
    return Wrong(files.cert, absl::StrCat("is not a node's certificate: it "
                                          "lacks the DNS name ",
                                          kMemberName));
  }
  const Owned<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  for (const auto& one : authorities)
    X509_STORE_add_cert(store.get(), one.get());
  const Owned<STACK_OF(X509)> others(
      sk_X509_new_null(), [](STACK_OF(X509) * stack) { sk_X509_free(stack); });
  for (const auto& one : chain) sk_X509_push(others.get(), one.get());
  for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
    const Owned<X509_STORE_CTX> check(X509_STORE_CTX_new(),
                                      X509_STORE_CTX_free);
    X509_STORE_CTX_init(check.get(), store.get(), chain[0].get(), others.get());
    X509_STORE_CTX_set_purpose(check.get(), purpose);
    if (X509_verify_cert(check.get()) == 1) continue;
    return Wrong(
        files.cert,
        absl::StrCat("would be refused by nodes that trust ", files.ca, ": ",
                     X509_verify_cert_error_string(
                         X509_STORE_CTX_get_error(check.get()))));
  }
  return {};
}

absl::Status Check(const TlsFiles& files, const TlsPems& pems, TlsRole role) {
  // What is left in this thread's queue would be taken for a later failure.
  const absl::Cleanup forget_errors = ERR_clear_error;
  const std::vector<Owned<X509>> chain = ParseCertificates(pems.cert);
  if (chain.empty()) return Wrong(files.cert, "is not a PEM certificate");
  const Owned<EVP_PKEY> key = remote_internal::ParseKey(pems.key);
  if (!key)
    return Wrong(files.key, "is not a PEM private key with no passphrase");
  if (X509_check_private_key(chain[0].get(), key.get()) != 1)
    return Wrong(files.key, "is not the key of " + files.cert);
  if (X509_cmp_current_time(X509_get0_notAfter(chain[0].get())) <= 0)
    return Wrong(files.cert, "has expired");
  if (X509_cmp_current_time(X509_get0_notBefore(chain[0].get())) >= 0)
    return Wrong(files.cert, "is not valid yet");
  if (role == TlsRole::kHttpServer) return {};
  const std::vector<Owned<X509>> authorities = ParseCertificates(pems.ca);
  if (authorities.empty()) return Wrong(files.ca, "is not a PEM certificate");
  return role == TlsRole::kMember ? CheckMember(files, chain, authorities)
                                  : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ReadCredentialFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char block[4096]; file && text.size() <= kLargestFile;) {
    file.read(block, sizeof block);
    text.append(block, file.gcount());
  }
  if (text.size() > kLargestFile) return Wrong(path, "is larger than 1MiB");
  if (!file.eof()) return absl::ErrnoToStatus(errno, "cannot read " + path);
  return text;
}

absl::StatusOr<TlsPems> ReadTls(const TlsFiles& files, TlsRole role) {
  TlsPems pems;
  absl::Status status;
  const auto read = [&](const char* what, const std::string& path) {
    absl::StatusOr<std::string> text =
        path.empty() ? Wrong("TLS needs", what) : ReadCredentialFile(path);
    status.Update(text.status());
    return std::move(text).value_or("");
  };
  if (role != TlsRole::kHttpServer)
    pems.ca = read("the authority's certificate", files.ca);
  pems.cert = read("a certificate", files.cert);
  pems.key = read("a private key", files.key);
  if (status.ok()) status = Check(files, pems, role);
  if (!status.ok()) return status;
  return pems;
}

}  // namespace troupe
