#include "tests/bench/cores.h"

#include <hwloc.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <barrier>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "base/clock.h"
#include "server/limits/node_limits.h"
#include "tests/bench/measure.h"

namespace hetd::bench {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap BitmapOf(const std::vector<int>& members) {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const int member : members) hwloc_bitmap_set(bitmap.get(), member);
  return bitmap;
}

void CopyPlainly(const double* from, int64_t count, double* to) { std::copy_n(from, count, to); }

// Its stores do not first read the lines that they fill. `count` is even.
void CopyPastTheCaches(const double* from, int64_t count, double* to) {
#ifdef __SSE2__
  for (int64_t i = 0; i < count; i += 2) _mm_stream_pd(to + i, _mm_load_pd(from + i));
  _mm_sfence();
#else
  CopyPlainly(from, count, to);
#endif
}

}  // namespace

absl::StatusOr<Cores> Cores::All() {
  setenv("HWLOC_PLUGINS_PATH", "", /*replace=*/1);  // They would load the GPUs' drivers.
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return absl::ErrnoToStatus(errno, "cannot start hwloc");
  Cores cores;
  cores.topology_.reset(topology, hwloc_topology_destroy);
  hwloc_topology_set_flags(
      topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  if (hwloc_topology_load(topology) != 0) return absl::ErrnoToStatus(errno, "cannot load hwloc");
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  for (hwloc_obj_t core = hwloc_get_obj_by_depth(topology, depth, 0); core != nullptr;
       core = core->next_cousin) {
    cores.processors_.push_back(hwloc_bitmap_first(core->cpuset));
  }
  return cores.First(limits::NodeLimits().cores());
}

Cores Cores::First(int count) const {
  Cores first = *this;
  first.processors_.resize(std::min(count, size()));
  return first;
}

void Cores::Confine(absl::FunctionRef<void()> start) const {
  const Bitmap before = BitmapOf({});
  hwloc_get_cpubind(topology_.get(), before.get(), HWLOC_CPUBIND_THREAD);
  hwloc_set_cpubind(topology_.get(), BitmapOf(processors_).get(), HWLOC_CPUBIND_THREAD);
  start();
  hwloc_set_cpubind(topology_.get(), before.get(), HWLOC_CPUBIND_THREAD);
}

void Cores::ConfineAndInterleave(absl::FunctionRef<void()> start) const {
  const Bitmap near = BitmapOf(processors_);
  hwloc_set_membind(topology_.get(), near.get(), HWLOC_MEMBIND_INTERLEAVE, HWLOC_MEMBIND_THREAD);
  Confine(start);
  hwloc_set_membind(topology_.get(), near.get(), HWLOC_MEMBIND_DEFAULT, HWLOC_MEMBIND_THREAD);
}

double Cores::OnEach(absl::FunctionRef<void(int)> work) const {
  std::vector<double> starts(size()), ends(size());
  std::barrier ready(size());
  std::vector<std::jthread> threads;
  threads.reserve(size());
  for (int core = 0; core < size(); ++core) {
    threads.emplace_back([&, core] {
      hwloc_set_cpubind(topology_.get(), BitmapOf({processors_[core]}).get(), HWLOC_CPUBIND_THREAD);
      ready.arrive_and_wait();
      starts[core] = SteadySeconds();
      work(core);
      ends[core] = SteadySeconds();
    });
  }
  threads.clear();
  return std::ranges::max(ends) - std::ranges::min(starts);
}

CopyOnCores::CopyOnCores(const Cores& cores, int64_t bytes)
    : cores_(cores), elements_(2 * (bytes / 16 / cores.size() + 1)) {
  for (int core = 0; core < cores.size(); ++core) {
    from_.push_back(AllocateHuge(elements_));
    to_.push_back(AllocateHuge(elements_));
  }
  cores.OnEach([&](int core) {
    std::iota(from_[core].get(), from_[core].get() + elements_, 1.0);
    std::fill_n(to_[core].get(), elements_, 0.0);
  });
}

absl::StatusOr<double> CopyOnCores::Time() const {
  constexpr int kPasses = 4;
  Settle();
  double least = HUGE_VAL;
  for (const auto way : {CopyPlainly, CopyPastTheCaches}) {
    least = std::min(least, cores_.OnEach([&](int core) {
      for (int pass = 0; pass < kPasses; ++pass) way(from_[core].get(), elements_, to_[core].get());
    }));
  }
  if (!std::equal(from_.back().get(), from_.back().get() + elements_, to_.back().get())) {
    return absl::InternalError("the copy differs from its source");
  }
  return least / static_cast<double>(16 * elements_ * kPasses * cores_.size());
}

}  // namespace hetd::bench
