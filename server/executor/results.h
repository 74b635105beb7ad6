// The scalars that a run returns, by name.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "hetd/v1/hetd.pb.h"
#include "scheduler/operation/call.h"

namespace hetd::executor {

// Thread-safe.
class Results {
 public:
  // Values arrive in any order. The one with the highest `turn` in program order is kept, and of
  // those the latest.
  void Set(const std::string& name, uint64_t turn, scheduler::Scalar value) {
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_.try_emplace(name, Entry{turn, value}).first->second;
    if (turn >= entry.turn) entry = {turn, value};
  }

  void CopyTo(v1::RunReport& report) const {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, entry] : entries_) {
      v1::NamedScalar& result = *report.add_results();
      result.set_name(name);
      if (entry.value.is_integer()) {
        result.mutable_value()->set_integer(entry.value.integer());
      } else {
        result.mutable_value()->set_real(entry.value.real());
      }
    }
  }

 private:
  struct Entry {
    uint64_t turn;
    scheduler::Scalar value;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace hetd::executor
