// A second copy of each job's record, in a file of its own, from which a lost database is rebuilt.
//
// A copy is written after its transaction and deleted before it. So the copies may be behind the
// database, and one that is ahead shows that the database has lost something.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "server/store/tables.h"

namespace hetd::store {

// One thread at a time may write.
class RecordCopies {
 public:
  // Whether each job has ended, by its id.
  using Listing = std::map<std::string, bool>;

  explicit RecordCopies(const Layout& layout) : folder_(layout.records()) {}

  // It reads no file.
  absl::StatusOr<Listing> List() const;
  absl::StatusOr<Record> Read(const std::string& id) const;

  // Neither is on the disk before Sync.
  absl::Status Write(const Record& record) const;
  void Delete(const std::string& id) const;
  absl::Status Sync() const;
  // The same as Write, for the only copy of what it says.
  absl::Status WriteToDisk(const Record& record) const;

 private:
  std::filesystem::path PathOf(const std::string& id, bool has_ended) const;

  std::filesystem::path folder_;
};

// The same for the database's rows, within a transaction.
RecordCopies::Listing ListJobs(Database& database);
// DataLoss if a copy that was `listed` before the rows were is ahead of them, and is still there.
absl::Status CheckNotBehind(const RecordCopies::Listing& rows, const RecordCopies::Listing& listed,
                            const RecordCopies& copies);

}  // namespace hetd::store
