#include "server/daemon/arbiter/tenant.h"

#include <algorithm>

#include "proto/wire.h"

namespace hetd::daemon {
namespace {

double Claimed(const std::atomic<int64_t>& counter) {
  return static_cast<double>(std::max<int64_t>(counter.load(), 0));
}

}  // namespace

Usage& Usage::operator+=(const Usage& other) {
  for (const auto field : {&Usage::queued, &Usage::run, &Usage::cpu, &Usage::compiling,
                           &Usage::copying, &Usage::bytes_copied, &Usage::runs_failed}) {
    this->*field += other.*field;
  }
  std::ranges::transform(busy, other.busy, busy.begin(), std::plus());
  return *this;
}

bool Tenant::HasWork() const { return demand().submissions_ended.load() < submissions; }

bool Tenant::IsQueued() const {
  const bool lacks_accelerator = (demand().backlogged.load() & ~lease().accelerators.load()) != 0;
  return is_busy && turns == 0 && (cores_leased == 0 || (is_asleep && lacks_accelerator));
}

Usage Tenant::Total() const {
  Usage total = used;
  const link::DemandPage& page = demand();
  for (size_t i = 0; i < total.busy.size(); ++i)
    total.busy[i] = std::max(used.busy[i], 1e-6 * Claimed(page.busy_time[i]));
  total.compiling = 1e-6 * (Claimed(page.loading_time) + Claimed(page.first_use_time));
  total.copying = 1e-6 * Claimed(page.copying_time);
  total.bytes_copied = Claimed(page.bytes_copied);
  total.runs_failed = Claimed(page.runs_failed);
  return total;
}

std::string Tenant::Running() const {
  const auto text = demand().running;
  const std::string names(text.begin(), std::ranges::find(text, '\0'));
  if (names.empty()) return "";
  return (demand().is_running != 0 ? " while running " : " after running ") + wire::Quoted(names);
}

bool Tenant::Write(const std::vector<bool>& leased_cores, uint64_t accelerators) const {
  const auto store = [](std::atomic<uint64_t>& word, uint64_t bits) {
    const uint64_t before = word.load(std::memory_order_relaxed);
    if (before != bits) word.store(bits);
    return (bits & ~before) != 0;
  };
  bool has_grown = store(lease().accelerators, accelerators);
  for (size_t first = 0; first < leased_cores.size(); first += 64) {
    uint64_t bits = 0;
    for (size_t i = first; i < std::min(first + 64, leased_cores.size()); ++i) {
      bits |= uint64_t{leased_cores[i]} << (i - first);
    }
    has_grown |= store(lease().cores[first / 64], bits);
  }
  return has_grown;
}

}  // namespace hetd::daemon
