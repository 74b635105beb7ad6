// An SQLite database whose every transaction is on the disk when it ends.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hetd::store {

// One thread at a time may use it.
class Database {
 public:
  struct Blob {
    std::string bytes;
  };
  using Value = std::variant<int64_t, std::string, Blob>;
  struct Cell {
    int64_t number;
    std::string text;
  };
  using Row = std::vector<Cell>;

  // An empty file gets `schema`. One of another format version is refused.
  static absl::StatusOr<Database> Open(const std::string& path, int version, const char* schema);

  // All or nothing. A full disk is ResourceExhausted.
  absl::Status Transact(absl::FunctionRef<absl::Status()> body);
  // Only within that. `sql` is a literal. After a failure it and later ones give no rows, and that
  // failure is the transaction's, whatever the body returns.
  std::vector<Row> Query(const char* sql, std::initializer_list<Value> values = {});

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  absl::Status Check(int code) const;
  absl::Status Execute(const std::string& script) const;

  std::unique_ptr<sqlite3, Close> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> prepared_;
  absl::Status failure_;
};

}  // namespace hetd::store
