// Who may call from another machine. A credential is a token or a client's certificate, and is kept
// as a file named by its SHA-256, so no secret is stored and deleting the file revokes it at once.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace hetd::admin {

struct Credential {
  std::string digest;  // Of the token, or of the certificate in DER.
  std::string kind;    // "token" or "certificate".
  std::string user;    // A login name or a uid.
  absl::Time expiry;
};

// Any threads and processes may use the same folder at once.
class Credentials {
 public:
  explicit Credentials(const std::filesystem::path& state) : folder_(state / "credentials") {}

  absl::Status Add(const Credential& credential) const;
  absl::StatusOr<std::vector<Credential>> List() const;
  // By its digest, or by a start that only one has.
  absl::StatusOr<Credential> Revoke(const std::string& prefix) const;

  // The user, or else Unauthenticated. A certificate is public, so it never counts as a token.
  absl::StatusOr<std::string> UserOf(const std::string& kind, const std::string& digest) const;

 private:
  absl::StatusOr<Credential> Read(const std::string& digest) const;

  const std::filesystem::path folder_;
};

// Makes a file that only its owner can read, and brings it to the disk. It replaces none.
absl::Status WritePrivateFile(const std::filesystem::path& path, const std::string& text);

}  // namespace hetd::admin
