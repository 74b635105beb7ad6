#include "tests/doubles/engine/driver.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace hetd::doubles {
namespace {

bool ParseWord(absl::string_view word, Settings& settings) {
  const std::vector<std::string> parts = absl::StrSplit(word, absl::ByAnyChar("=:"));
  const std::string& name = parts[0];
  if (name == "fail" || name == "lose") {
    if (parts.size() != (name == "fail" ? 4 : 3)) return false;
    Settings::Fault& fault = settings.faults.emplace_back(Settings::Fault{.function = parts[1]});
    return absl::SimpleAtoi(parts[2], &fault.nth) &&
           (name == "lose" || absl::SimpleAtoi(parts[3], &fault.code));
  }
  int64_t value = 0;
  if (parts.size() != 2 || !absl::SimpleAtoi(parts[1], &value)) return false;
  if (name == "devices") {
    settings.devices = static_cast<int>(value);
  } else if (name == "memory_mib") {
    settings.memory_bytes = value << 20;
  } else if (name == "f64") {
    settings.has_f64 = value != 0;
  } else {
    settings.options[name] = value;
  }
  return true;
}

Settings FromEnvironment(const std::string& variable) {
  const char* text = std::getenv(variable.c_str());
  absl::StatusOr<Settings> settings = Settings::Parse(text != nullptr ? text : "");
  if (settings.ok()) return *std::move(settings);
  // Going on would let a test pass without the fault that it asked for.
  std::fprintf(stderr, "%s: %s\n", variable.c_str(), settings.status().ToString().c_str());
  std::abort();
}

}  // namespace

absl::StatusOr<Settings> Settings::Parse(absl::string_view text) {
  Settings settings;
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (!ParseWord(word, settings)) {
      return absl::InvalidArgumentError(absl::StrCat("cannot understand ", word));
    }
  }
  return settings;
}

Driver& Driver::Of(const std::string& vendor) {
  static auto& mutex = *new std::mutex;
  static auto& drivers = *new std::map<std::string, Driver*>;
  const std::lock_guard lock(mutex);
  Driver*& driver = drivers[vendor];
  if (driver == nullptr) {
    driver = new Driver;
    driver->Configure(FromEnvironment(absl::StrCat("HETD_", vendor, "_DOUBLE")));
  }
  return *driver;
}

void Driver::Configure(Settings settings) {
  const std::lock_guard lock(mutex_);
  settings_ = std::move(settings);
  calls_.clear();
  losses_.clear();
}

Settings Driver::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

int64_t Driver::option(const std::string& name, int64_t fallback) const {
  const std::lock_guard lock(mutex_);
  const auto found = settings_.options.find(name);
  return found != settings_.options.end() ? found->second : fallback;
}

void Driver::Inject(Settings::Fault fault) {
  const std::lock_guard lock(mutex_);
  if (fault.nth != 0) fault.nth += calls_[fault.function];
  settings_.faults.push_back(std::move(fault));
}

int Driver::Enter(absl::string_view function) {
  const std::lock_guard lock(mutex_);
  const int64_t count = ++calls_[std::string(function)];
  for (const Settings::Fault& fault : settings_.faults) {
    if (fault.function != function || (fault.nth != 0 && fault.nth != count)) continue;
    if (fault.code != 0) return fault.code;
    for (int device = 0; device < settings_.devices; ++device) {
      losses_.emplace(device, absl::UnavailableError("the device is lost"));
    }
  }
  return 0;
}

void Driver::Count(absl::string_view what, int64_t amount) {
  const std::lock_guard lock(mutex_);
  calls_[std::string(what)] += amount;
}

int64_t Driver::calls(absl::string_view function) const {
  const std::lock_guard lock(mutex_);
  const auto found = calls_.find(function);
  return found != calls_.end() ? found->second : 0;
}

void Driver::Lose(int device, absl::Status cause) {
  const std::lock_guard lock(mutex_);
  losses_.emplace(device, std::move(cause));
}

absl::Status Driver::health(int device) const {
  const std::lock_guard lock(mutex_);
  const auto found = losses_.find(device);
  return found != losses_.end() ? found->second : absl::OkStatus();
}

}  // namespace hetd::doubles
