#include "server/admin/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/digest.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace hetd::admin {
namespace {

template <typename T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;
using Bio = Owned<BIO, BIO_free>;
using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

Bio Over(absl::string_view text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

template <typename Write>
std::string Written(const Write& write) {
  const Bio memory(BIO_new(BIO_s_mem()));
  write(memory.get());
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &data);
  return {data, size};
}

absl::StatusOr<Certificate> Parse(absl::string_view pem) {
  Certificate certificate(PEM_read_bio_X509(Over(pem).get(), nullptr, nullptr, nullptr));
  if (certificate != nullptr) return certificate;
  return absl::InvalidArgumentError("there is no certificate in PEM");
}

absl::StatusOr<std::string> AlternativeNames(const std::vector<std::string>& hosts) {
  std::string names;
  for (const std::string& host : hosts) {
    const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> address(a2i_IPADDRESS(host.c_str()));
    const auto is_odd = [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; };
    if (address == nullptr && (host.empty() || std::ranges::any_of(host, is_odd)))
      return absl::InvalidArgumentError(Printable(host) + " is no host name or IP address");
    absl::StrAppend(&names, names.empty() ? "" : ",", address != nullptr ? "IP:" : "DNS:", host);
  }
  return names;
}

}  // namespace

absl::StatusOr<KeyPair> MakeCertificate(const std::vector<std::string>& hosts, absl::Time expiry) {
  HETD_ASSIGN_OR_RETURN(const std::string names, AlternativeNames(hosts));
  // Each has a subject of its own, so that a client can trust several nodes from one file.
  HETD_ASSIGN_OR_RETURN(const std::string id, UnguessableId());
  const std::string title = "hetd " + id;
  const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate owned(X509_new());
  X509* const made = owned.get();
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str()));
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
  // Clients' clocks may be behind.
  ASN1_TIME_set(X509_getm_notBefore(made), absl::ToTimeT(absl::Now() - absl::Hours(24)));
  ASN1_TIME_set(X509_getm_notAfter(made), absl::ToTimeT(expiry));
  X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(title.c_str()), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(made));
  if (key == nullptr || extension == nullptr || X509_add_ext(made, extension.get(), -1) == 0 ||
      X509_set_pubkey(made, key.get()) == 0 || X509_sign(made, key.get(), EVP_sha256()) == 0) {
    return absl::InternalError("OpenSSL could not make a certificate");
  }
  return KeyPair{Written([&](BIO* to) { PEM_write_bio_X509(to, made); }), Written([&](BIO* to) {
                   PEM_write_bio_PrivateKey(to, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                 })};
}

absl::Status CheckPair(const KeyPair& pair) {
  HETD_ASSIGN_OR_RETURN(const Certificate certificate, Parse(pair.certificate));
  char no_passphrase = 0;  // Otherwise OpenSSL would ask on the terminal.
  const Key key(PEM_read_bio_PrivateKey(Over(pair.key).get(), nullptr, nullptr, &no_passphrase));
  if (key == nullptr) return absl::InvalidArgumentError("there is no unencrypted key in PEM");
  if (X509_check_private_key(certificate.get(), key.get()) == 1) return absl::OkStatus();
  return absl::InvalidArgumentError("the key is not the certificate's");
}

absl::StatusOr<CertificateFacts> Examine(absl::string_view pem) {
  HETD_ASSIGN_OR_RETURN(const Certificate certificate, Parse(pem));
  tm expiry{};
  ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &expiry);
  return CertificateFacts{Digest(Written([&](BIO* to) { i2d_X509_bio(to, certificate.get()); })),
                          absl::FromTM(expiry, absl::UTCTimeZone())};
}

}  // namespace hetd::admin
