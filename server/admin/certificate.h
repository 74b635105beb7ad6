// X.509 certificates, in PEM.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace hetd::admin {

// Where the daemon looks by default, under its state folder.
inline constexpr char kCertificatePath[] = "tls/certificate.pem";
inline constexpr char kKeyPath[] = "tls/key.pem";

struct KeyPair {
  std::string certificate;
  std::string key;
};

// Self-signed, with a P-256 key, for these host names and IP addresses.
absl::StatusOr<KeyPair> MakeCertificate(const std::vector<std::string>& hosts, absl::Time expiry);

// Refuses a pair that could not serve, saying why.
absl::Status CheckPair(const KeyPair& pair);

struct CertificateFacts {
  std::string digest;  // Of its DER.
  absl::Time expiry;
};
// Of the first in the text.
absl::StatusOr<CertificateFacts> Examine(absl::string_view pem);

}  // namespace hetd::admin
