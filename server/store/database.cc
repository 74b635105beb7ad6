#include "server/store/database.h"

#include <sqlite3.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::store {
namespace {

int Bind(sqlite3_stmt* statement, int place, const Database::Value& value) {
  if (const auto* number = std::get_if<int64_t>(&value))
    return sqlite3_bind_int64(statement, place, *number);
  if (const auto* text = std::get_if<std::string>(&value))
    return sqlite3_bind_text64(statement, place, text->data(), text->size(), nullptr, SQLITE_UTF8);
  const std::string& bytes = std::get<Database::Blob>(value).bytes;
  return sqlite3_bind_blob64(statement, place, bytes.data(), bytes.size(), nullptr);
}

Database::Row RowOf(sqlite3_stmt* statement) {
  Database::Row row(sqlite3_column_count(statement));
  for (int i = 0; i < std::ssize(row); ++i) {
    if (sqlite3_column_type(statement, i) == SQLITE_INTEGER) {
      row[i].number = sqlite3_column_int64(statement, i);
    } else if (const void* bytes = sqlite3_column_blob(statement, i)) {
      row[i].text.assign(static_cast<const char*>(bytes), sqlite3_column_bytes(statement, i));
    }
  }
  return row;
}

}  // namespace

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

absl::StatusOr<Database> Database::Open(const std::string& path, int version, const char* schema) {
  Database database;
  sqlite3* connection = nullptr;
  const int code = sqlite3_open(path.c_str(), &connection);
  database.connection_.reset(connection);
  HETD_RETURN_IF_ERROR(database.Check(code));
  // An exclusive log needs no shared memory, which network file systems lack.
  HETD_RETURN_IF_ERROR(
      database.Execute("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                       "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON"));
  HETD_RETURN_IF_ERROR(database.Transact([&] {
    const std::vector<Row> rows = database.Query("PRAGMA user_version");
    const int64_t found = rows.empty() ? -1 : rows[0][0].number;
    if (found == 0)
      return database.Execute(absl::StrCat(schema, "PRAGMA user_version = ", version));
    if (found == version) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("it has format version ", found, ", and this hetd reads version ", version));
  }));
  return database;
}

absl::Status Database::Check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  if (code == SQLITE_FULL) return absl::ResourceExhaustedError("the node's disk is full");
  if (code == SQLITE_BUSY) return absl::AlreadyExistsError("another hetd is serving from it");
  return absl::UnavailableError(
      absl::StrCat("the store's database failed: ", sqlite3_errmsg(connection_.get())));
}

absl::Status Database::Execute(const std::string& script) const {
  return Check(sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

absl::Status Database::Transact(absl::FunctionRef<absl::Status()> body) {
  Query("BEGIN");
  const absl::Status status = body();
  failure_.Update(status);
  Query("COMMIT");
  if (sqlite3_get_autocommit(connection_.get()) == 0) Execute("ROLLBACK").IgnoreError();
  return std::exchange(failure_, {});
}

std::vector<Database::Row> Database::Query(const char* sql, std::initializer_list<Value> values) {
  if (!failure_.ok()) return {};
  auto& statement = prepared_[sql];
  int code = SQLITE_OK, place = 0;
  if (sqlite3_stmt* made = nullptr; statement == nullptr) {
    code = sqlite3_prepare_v2(connection_.get(), sql, -1, &made, nullptr);
    statement.reset(made);
  }
  for (const Value& value : values) {
    if (code == SQLITE_OK) code = Bind(statement.get(), ++place, value);
  }
  std::vector<Row> rows;
  while (code == SQLITE_OK || code == SQLITE_ROW) {
    code = sqlite3_step(statement.get());
    if (code == SQLITE_ROW) rows.push_back(RowOf(statement.get()));
  }
  failure_ = Check(code);
  sqlite3_reset(statement.get());
  if (!failure_.ok()) rows.clear();
  return rows;
}

}  // namespace hetd::store
