#include "troupe/remote/certificates.h"

#include <openssl/rand.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "remote/src/x509.h"
#include "troupe/core/internal/replace_file.h"
#include "troupe/remote/internal/hosts.h"
#include "troupe/remote/internal/renewed.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using remote_internal::Owned;

constexpr std::chrono::days kAuthorityLife(3650);
constexpr std::chrono::seconds kClockSkew(3600);
constexpr unsigned kPublic = 0644;
constexpr unsigned kSecret = 0600;

struct Identity {
  Owned<X509> certificate{nullptr, X509_free};
  Owned<EVP_PKEY> key{nullptr, EVP_PKEY_free};
};

using Extensions = std::vector<std::pair<int, std::string>>;

bool IsName(absl::string_view text, size_t longest) {
  return remote_internal::IsHostName({text.data(), text.size()}) &&
         text.size() <= longest && text.front() != '.';
}

bool IsIpAddress(const std::string& host) {
  return Owned<ASN1_OCTET_STRING>(a2i_IPADDRESS(host.c_str()),
                                  ASN1_OCTET_STRING_free) != nullptr;
}

absl::Status CheckOrder(const CertificateOrder& order) {
  std::set<std::string> taken = {"ca"};
  for (const auto* names : {&order.nodes, &order.clients}) {
    for (const std::string& name : *names) {
      const std::string quoted = "'" + absl::CHexEscape(name) + "'";
      if (!IsName(name, 64)) {
        return absl::InvalidArgumentError(
            quoted +
            " is not a name of 1 to 64 letters, digits, '-', '_' "
            "and '.'");
      }
      if (!taken.insert(absl::AsciiStrToLower(name)).second)
        return absl::InvalidArgumentError("two files would be named " + quoted);
    }
  }
  for (const std::string& host : order.hosts) {
    if (IsIpAddress(host) || IsName(absl::StripPrefix(host, "*."), 253))
      continue;
    return absl::InvalidArgumentError("'" + absl::CHexEscape(host) +
                                      "' is not a DNS name or an IP address");
  }
  if (order.valid_for <= Duration(0) || order.valid_for > kAuthorityLife) {
    return absl::InvalidArgumentError(
        "a certificate must be valid for more than 0 and at most 3650 days");
  }
  return {};
}

// Null if the file holds none.
Owned<X509> ReadCertificate(const std::string& path) {
  auto chain =
      remote_internal::ParseCertificates(ReadCredentialFile(path).value_or(""));
  return chain.empty() ? Owned<X509>(nullptr, X509_free) : std::move(chain[0]);
}

// Not yet signed. With no `issuer` it is its own.
Identity Draft(const std::string& name, Duration life, const Identity* issuer,
               Extensions extensions) {
  Identity made;
  made.key.reset(EVP_EC_gen("P-256"));
  made.certificate.reset(X509_new());
  X509* const certificate = made.certificate.get();
  X509* const parent = issuer ? issuer->certificate.get() : certificate;
  X509_set_version(certificate, X509_VERSION_3);
  const Owned<BIGNUM> serial(BN_new(), BN_free);
  BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY);
  BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate));
  X509_gmtime_adj(X509_getm_notBefore(certificate), -kClockSkew.count());
  X509_gmtime_adj(X509_getm_notAfter(certificate),
                  std::chrono::ceil<std::chrono::seconds>(life).count());
  X509_NAME_add_entry_by_NID(
      X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
      reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(parent));
  X509_set_pubkey(certificate, made.key.get());

  extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (issuer) {
    extensions.insert(extensions.end(),
                      {{NID_authority_key_identifier, "keyid,issuer"},
                       {NID_basic_constraints, "critical,CA:FALSE"},
                       {NID_key_usage, "critical,digitalSignature"}});
  }
  X509V3_CTX context;
  X509V3_set_ctx(&context, parent, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION> extension(
        X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str()),
        X509_EXTENSION_free);
    X509_add_ext(certificate, extension.get(), -1);
  }
  return made;
}

class Issuer {
 public:
  explicit Issuer(const CertificateOrder& order) : order_(order) {}

  std::vector<std::string>& written() { return written_; }

  absl::Status OpenAuthority() {
    const TlsFiles files = order_.FilesOf("ca");
    if (!Exists(files.cert) && !Exists(files.key)) {
      // Authorities with one name are hard to tell apart while both are
      // trusted.
      authority_ = Draft("Troupe CA " + RandomHex(4), kAuthorityLife, nullptr,
                         {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                          {NID_key_usage, "critical,keyCertSign,cRLSign"}});
      return SignAndSave("ca", authority_);
    }
    const absl::StatusOr<std::string> key = ReadCredentialFile(files.key);
    if (!key.ok()) return key.status();
    authority_ = {ReadCertificate(files.cert), remote_internal::ParseKey(*key)};
    X509* const certificate = authority_.certificate.get();
    if (!certificate || !authority_.key ||
        X509_check_private_key(certificate, authority_.key.get()) != 1) {
      return absl::InvalidArgumentError(absl::StrCat(
          files.cert, " does not start with the certificate of ", files.key));
    }
    if (X509_cmp_current_time(X509_get0_notAfter(certificate)) <= 0)
      return absl::InvalidArgumentError(files.cert + " has expired");
    return {};
  }

  absl::Status IssueNode(const std::string& name) {
    Extensions extensions = {{NID_ext_key_usage, "serverAuth,clientAuth"}};
    const Owned<X509> old = ReadCertificate(order_.FilesOf(name).cert);
    const bool keep_hosts =
        order_.hosts.empty() && old && remote_internal::HasMemberName(*old);
    if (!keep_hosts) {
      std::string names = absl::StrCat("DNS:", kMemberName, ",DNS:", name,
                                       ",DNS:localhost,IP:127.0.0.1,IP:::1");
      for (const std::string& host : order_.hosts)
        absl::StrAppend(&names, IsIpAddress(host) ? ",IP:" : ",DNS:", host);
      extensions.emplace_back(NID_subject_alt_name, names);
    }
    const Identity node =
        Draft(name, order_.valid_for, &authority_, std::move(extensions));
    if (keep_hosts) {
      const int at = X509_get_ext_by_NID(old.get(), NID_subject_alt_name, -1);
      X509_add_ext(node.certificate.get(), X509_get_ext(old.get(), at), -1);
    }
    return SignAndSave(name, node);
  }

  absl::Status IssueClient(const std::string& name) {
    return SignAndSave(name, Draft(name, order_.valid_for, &authority_,
                                   {{NID_ext_key_usage, "clientAuth"}}));
  }

  absl::Status MakeToken() {
    const std::string path = fs::path(order_.folder) / "token";
    return Exists(path) ? absl::OkStatus()
                        : Save(path, RandomHex(24) + "\n", kSecret);
  }

 private:
  static bool Exists(const std::string& path) {
    std::error_code ignored;  // Writing there will fail too, and say why.
    return fs::exists(path, ignored);
  }

  static std::string RandomHex(int bytes) {
    std::string random(bytes, '\0');
    if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), bytes) != 1)
      std::abort();
    return absl::BytesToHexString(random);
  }

  static std::string TextOf(BIO& memory) {
    char* text = nullptr;
    const size_t size = BIO_get_mem_data(&memory, &text);
    return {text, size};
  }

  absl::Status SignAndSave(const std::string& name, const Identity& who) {
    const Owned<BIO> certificate(BIO_new(BIO_s_mem()), BIO_free_all);
    const Owned<BIO> key(BIO_new(BIO_s_mem()), BIO_free_all);
    if (!X509_sign(who.certificate.get(), authority_.key.get(), EVP_sha256()) ||
        !PEM_write_bio_X509(certificate.get(), who.certificate.get()) ||
        !PEM_write_bio_PrivateKey(key.get(), who.key.get(), nullptr, nullptr, 0,
                                  nullptr, nullptr)) {
      return absl::InternalError(
          absl::StrCat("cannot sign ", name, ": ",
                       ERR_error_string(ERR_peek_last_error(), nullptr)));
    }
    const TlsFiles files = order_.FilesOf(name);
    const absl::Status saved = Save(files.key, TextOf(*key), kSecret);
    return saved.ok() ? Save(files.cert, TextOf(*certificate), kPublic) : saved;
  }

  absl::Status Save(const std::string& path, const std::string& text,
                    unsigned mode) {
    written_.push_back(path);
    return ReplaceFile(path, text, mode);
  }

  const CertificateOrder& order_;
  Identity authority_;
  std::vector<std::string> written_;
};

}  // namespace

TlsFiles CertificateOrder::FilesOf(const std::string& name) const {
  const fs::path base = folder;
  return {.ca = base / "ca.crt",
          .cert = base / (name + ".crt"),
          .key = base / (name + ".key")};
}

absl::StatusOr<std::vector<std::string>> IssueCertificates(
    const CertificateOrder& order) {
  const absl::Cleanup forget_errors = ERR_clear_error;
  absl::Status status = CheckOrder(order);
  if (!status.ok()) return status;
  std::error_code error;
  fs::create_directories(order.folder, error);
  if (error)
    return absl::ErrnoToStatus(error.value(), "cannot make " + order.folder);
  Issuer issuer(order);
  status = issuer.OpenAuthority();
  for (const std::string& name : order.nodes)
    if (status.ok()) status = issuer.IssueNode(name);
  for (const std::string& name : order.clients)
    if (status.ok()) status = issuer.IssueClient(name);
  if (status.ok()) status = issuer.MakeToken();
  if (!status.ok()) return status;
  return std::move(issuer.written());
}

}  // namespace troupe
