#include "server/daemon/config/quotas.h"

#include <toml++/toml.h>

#include <algorithm>
#include <thread>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::daemon {
namespace {

struct Limit {
  const char* key;
  int64_t Quotas::* field;
  bool is_size;
};
constexpr Limit kLimits[] = {{"memory", &Quotas::memory, true},
                             {"job_memory", &Quotas::job_memory, true},
                             {"device_memory", &Quotas::device_memory, true},
                             {"job_device_memory", &Quotas::job_device_memory, true},
                             {"job_processes", &Quotas::job_processes, false},
                             {"job_threads", &Quotas::job_threads, false},
                             {"job_disk", &Quotas::job_disk, true},
                             {"cache", &Quotas::cache, true},
                             {"jobs", &Quotas::jobs, false},
                             {"queued_tasks", &Quotas::queued_tasks, false},
                             {"job_queued_tasks", &Quotas::job_queued_tasks, false},
                             {"daily_run_seconds", &Quotas::daily_run_seconds, false},
                             {"job_run_seconds", &Quotas::job_run_seconds, false},
                             {"names", &Quotas::names, false},
                             {"name_seconds", &Quotas::name_seconds, false},
                             {"connections", &Quotas::connections, false},
                             {"requests_per_second", &Quotas::requests_per_second, false},
                             {"disk", &Quotas::disk, true},
                             {"stored_jobs", &Quotas::stored_jobs, false},
                             {"running_stored_jobs", &Quotas::running_stored_jobs, false},
                             {"retention_seconds", &Quotas::retention_seconds, false}};

absl::Status Refuse(const toml::node& node, absl::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("configuration, line ", node.source().begin.line, ": ", cause));
}

absl::StatusOr<uid_t> UserAt(const std::string& name, const toml::node& at) {
  absl::StatusOr<uid_t> user = UserNamed(name);
  return user.ok() ? user : Refuse(at, user.status().message());
}

// Of a size such as "8GiB". Negative for anything else.
int64_t BytesIn(std::string text) try {
  int64_t bytes = 0;
  const bool is_size = text.find('-') == std::string::npos &&
                       CLI::AsSizeValue(/*kb_is_1000=*/true)(text).empty() &&
                       absl::SimpleAtoi(text, &bytes);
  return is_size ? bytes : -1;
} catch (const CLI::ValidationError&) {
  return -1;
}

absl::StatusOr<int64_t> LimitOf(const toml::node& node, const Limit& limit) {
  int64_t number = node.value_exact<int64_t>().value_or(-1);
  const std::string text = node.value_or(std::string());
  if (text == "none") return Quotas::kNoLimit;
  if (limit.is_size && !text.empty()) number = BytesIn(text);
  if (number >= 0) return number;
  return Refuse(
      node, absl::StrCat(limit.key, " must be ",
                         limit.is_size ? R"(a size such as "8GiB")" : "a whole number from 0 up",
                         R"(, or "none")"));
}

absl::StatusOr<Quotas> ReadQuotas(const toml::node& node, Quotas quotas) {
  if (!node.is_table()) return Refuse(node, "write a user's quotas under [users.NAME]");
  for (const auto& [key, value] : *node.as_table()) {
    const auto* limit = std::ranges::find(kLimits, key.str(), &Limit::key);
    if (limit != std::end(kLimits)) {
      HETD_ASSIGN_OR_RETURN(quotas.*limit->field, LimitOf(value, *limit));
    } else if (key == "weight") {
      quotas.weight = value.is_number() ? value.value_or(0.0) : 0;
      if (!(quotas.weight >= 0.01 && quotas.weight <= 10'000)) {
        return Refuse(value, "weight must be a number from 0.01 to 10000");
      }
    } else {
      std::string cause = wire::Quoted(std::string(key.str())) + " is not among weight";
      for (const Limit& known : kLimits) absl::StrAppend(&cause, ", ", known.key);
      return Refuse(value, cause);
    }
  }
  return quotas;
}

absl::Status ReadUsers(const toml::node& node, Rules& rules) {
  if (!node.is_table()) return Refuse(node, "write a user's quotas under [users.NAME]");
  if (const toml::node* usual = node.as_table()->get("default")) {
    HETD_ASSIGN_OR_RETURN(rules.usual, ReadQuotas(*usual, {}));
  }
  for (const auto& [name, table] : *node.as_table()) {
    if (name == "default") continue;
    HETD_ASSIGN_OR_RETURN(const uid_t user, UserAt(std::string(name.str()), table));
    if (rules.users.contains(user))
      return Refuse(table, absl::StrCat("uid ", user, " is given twice"));
    HETD_ASSIGN_OR_RETURN(rules.users[user], ReadQuotas(table, rules.usual));
  }
  return absl::OkStatus();
}

}  // namespace

// While Linux kills a process, each of its threads stalls two cores for a few microseconds. So a
// small node allows few.
int64_t Quotas::UsualJobThreads() {
  static const int64_t kThreads = 256 + 16 * int64_t{std::thread::hardware_concurrency()};
  return kThreads;
}

absl::StatusOr<Rules> Rules::Read(const std::string& path) {
  Rules rules;
  if (path.empty()) return rules;
  toml::table file;
  try {
    file = toml::parse_file(path);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(
        "configuration, line ", error.source().begin.line, ": ", std::string(error.description())));
  }
  if (const toml::node* users = file.get("users")) HETD_RETURN_IF_ERROR(ReadUsers(*users, rules));
  const toml::node* names = file.get("administrators");
  if (names == nullptr) return rules;
  if (!names->is_array()) return Refuse(*names, "administrators must be a list of users");
  for (const toml::node& name : *names->as_array()) {
    HETD_ASSIGN_OR_RETURN(const uid_t user,
                          UserAt(name.value_or(absl::StrCat(name.value_or(int64_t{-1}))), name));
    rules.administrators.insert(user);
  }
  return rules;
}

const Quotas& Rules::For(uid_t user) const {
  const auto own = users.find(user);
  return own != users.end() ? own->second : usual;
}

}  // namespace hetd::daemon
