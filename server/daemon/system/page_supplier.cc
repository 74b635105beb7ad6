#include "server/daemon/system/page_supplier.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>
#include <thread>

#include "absl/types/span.h"
#include "base/mapping.h"
#include "scheduler/memory/page_homes.h"

namespace hetd::daemon {
namespace {

constexpr uint64_t kHugePage = Mapping::kHugePage;
// What a thread takes at a time: some milliseconds of zeroing, against its own start and against
// the call on every core with which Linux begins a collapse.
constexpr uint64_t kPortion = 16 * kHugePage;

// A policy belongs to the file, and outlives the mapping. Linux leaves out the nodes that this
// process may not use, and a refusal costs only speed.
void SetPolicy(const Mapping& mapping, uint64_t first, uint64_t end, int policy,
               absl::Span<const int> nodes) {
  constexpr int kMaxNodes = 1024;
  std::array<uint64_t, kMaxNodes / 64> mask = {};
  for (const int node : nodes) {
    if (node >= 0 && node < kMaxNodes) mask[node / 64] |= uint64_t{1} << (node % 64);
  }
  syscall(SYS_mbind, mapping.data() + first, end - first, policy, mask.data(), kMaxNodes, 0);
}

// Each huge page goes where most of it belongs. It is a preference, so a full node fails nothing.
void SendHome(const Mapping& mapping, const scheduler::PageHomes& homes,
              const std::vector<int>& nodes) {
  const auto nearest_edge = [&](uint64_t at) {
    if (at >= mapping.size()) return uint64_t{mapping.size()};
    return std::min<uint64_t>((at + kHugePage / 2) / kHugePage * kHugePage, mapping.size());
  };
  for (const auto& [bytes, home] : homes.Pieces()) {
    const uint64_t first = nearest_edge(bytes.first), end = nearest_edge(bytes.end);
    if (first < end) SetPolicy(mapping, first, end, MPOL_PREFERRED, {nodes[home]});
  }
}

// Most systems give shared memory small pages, but from Linux 6.1 on they collapse a range on
// request, if it has a page already. That speeds up both reserving and computing. Returns whether
// the whole range now has huge pages, which are zeroed.
bool Collapse(const Descriptor& memory, const Mapping& mapping, uint64_t first, uint64_t end) {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, which is newer than glibc 2.36.
  // A huge page goes to the node of the page that is there. Interleaving deals pages by their
  // number in the file, so each is one further into its huge page than the last.
  const uint64_t page = sysconf(_SC_PAGESIZE);
  for (uint64_t at = first; at < end; at += kHugePage) {
    const uint64_t seed = at + kHugePage - 1 - (at / kHugePage * page) % kHugePage;
    if (fallocate(memory.get(), 0, static_cast<off_t>(seed), 1) != 0) return false;
  }
  return madvise(mapping.data() + first, end - first, kCollapse) == 0;
}

}  // namespace

PageSupplier::PageSupplier(const v1::Inventory& inventory, int max_cores) {
  const auto host = std::ranges::find(inventory.devices(), true, &v1::Device::is_host);
  if (host == inventory.devices().end()) return;
  nodes_.assign(host->worker_nodes().begin(), host->worker_nodes().end());
  nodes_.erase(std::unique(nodes_.begin(), nodes_.end()), nodes_.end());
  const int64_t cores = std::min<int64_t>(host->workers(), max_cores);
  // Under a CPU quota only the first cores are leased, so the other nodes' parts go to theirs.
  if (cores > 0 && cores < host->worker_nodes_size()) {
    const size_t used =
        std::ranges::find(nodes_, host->worker_nodes(cores - 1)) - nodes_.begin() + 1;
    for (size_t i = used; i < nodes_.size(); ++i) nodes_[i] = nodes_[i % used];
  }
  free_helpers_ = static_cast<int>(std::clamp<int64_t>(cores - 1, 0, kMaxHelpers));
}

bool PageSupplier::ClaimHelper() {
  for (int free = free_helpers_.load(); free > 0;) {
    if (free_helpers_.compare_exchange_weak(free, free - 1)) return true;
  }
  return false;
}

void PageSupplier::Supply(const Descriptor& memory, uint64_t bytes,
                          const std::optional<scheduler::Buffer::Shape>& shape) {
  if (bytes < kHugePage || ftruncate(memory.get(), static_cast<off_t>(bytes)) != 0) return;
  const auto mapping = Mapping::Shared(memory.get(), bytes, Mapping::Protection::kReadWrite);
  if (!mapping.ok()) return;
  // Left alone, every page would be on the node of the thread that reserves it, and all cores would
  // share that node's bandwidth.
  SetPolicy(*mapping, 0, bytes, MPOL_INTERLEAVE, nodes_);
  if (shape) SendHome(*mapping, {*shape, static_cast<int>(nodes_.size())}, nodes_);

  const uint64_t whole = bytes - bytes % kHugePage;
  std::atomic<uint64_t> next = 0;
  const auto fill = [&] {
    for (uint64_t first; (first = next.fetch_add(kPortion)) < whole;) {
      const uint64_t end = std::min(first + kPortion, whole);
      std::byte* const start = mapping->data() + first;
      // fallocate would hold the file's lock, and leave small pages for their first user to zero.
      if (!Collapse(memory, *mapping, first, end)) madvise(start, end - first, MADV_POPULATE_WRITE);
      madvise(start, end - first, MADV_DONTNEED);  // The file keeps them.
    }
  };
  std::vector<std::jthread> threads;
  while ((threads.size() + 1) * kPortion < whole && ClaimHelper()) {
    try {
      threads.emplace_back([&] {
        fill();
        ++free_helpers_;
      });
    } catch (const std::system_error&) {  // No more threads may be started.
      ++free_helpers_;
      break;
    }
  }
  fill();
}

}  // namespace hetd::daemon
