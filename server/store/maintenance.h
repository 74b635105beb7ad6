// What hetd-admin does to a store: check.cc, repair.cc and backup.cc.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/store/layout.h"

namespace hetd::store {

struct Findings {
  int64_t jobs = 0;
  int64_t files = 0;
  int64_t bytes = 0;
  std::vector<std::string> notes;  // Each a sentence for the administrator.
};

// Reads every page, record and file, and notes what is wrong. The daemon may be running.
absl::StatusOr<Findings> Check(const Layout& store);

// Makes a new database from all that can be read, and notes what it has done and what is lost. It
// deletes nothing. No daemon may have the store in service.
absl::StatusOr<Findings> Repair(const Layout& store);

// Calls `act` with the rights for reading the store, which may not be those for writing elsewhere.
using AsReader = absl::FunctionRef<absl::Status(absl::FunctionRef<absl::Status()> act)>;

// Copies the store as it stands at one moment into a new folder, and notes the files that are
// missing or damaged. The daemon may be running.
absl::StatusOr<Findings> BackUp(const Layout& store, const Layout& copy, AsReader as_reader);

// To a new file that only its owner can read. Returns the digest.
absl::StatusOr<std::string> CopyFile(const std::filesystem::path& from,
                                     const std::filesystem::path& to, AsReader as_reader);

}  // namespace hetd::store
