#include "kernels/backends/memory_mode.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/descriptor.h"
#include "base/mapping.h"
#include "base/status_macros.h"

namespace hetd::backends {
namespace {

using scheduler::Device;
using scheduler::Memory;
using scheduler::MemoryMode;

// Real work comes back to its data. With one pass, a discrete GPU would seem to do as well across
// its bus as in its own memory.
constexpr int kPasses = 16;
constexpr int kRounds = 3;
constexpr absl::Duration kEnough = absl::Milliseconds(50);  // After which no round starts.

constexpr int64_t kGroups = 512;
constexpr int64_t kGroupSize = 256;
constexpr int64_t kWords = 16 * kGroups * kGroupSize;
constexpr int64_t kBytes = kWords * sizeof(int32_t);

constexpr char kIncrement[] = R"(
KERNEL void increment(GLOBAL int* x) {
  const INDEX first = GROUP_ID(0) * 4096 + LOCAL_ID(0);
  for (int k = 0; k < 16; ++k) x[first + 256 * k] += 1;
})";

// What a mode's time is multiplied by, so that noise does not decide between near equals. Working
// in place also saves the memory of replicas, and plain copies are the drivers' best trodden path.
double HandicapOf(MemoryMode mode) {
  if (mode == MemoryMode::kInPlace) return 0.8;
  return mode == MemoryMode::kCopy ? 1 : 1.25;
}

// The kind that a client's buffer has, since drivers do not treat all pages alike.
absl::StatusOr<Mapping> SharedPages() {
  const Descriptor memory(memfd_create("hetd-trial", MFD_CLOEXEC));
  if (!memory.valid() || ftruncate(memory.get(), kBytes) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make shared memory");
  }
  return Mapping::Shared(memory.get(), kBytes, Mapping::Protection::kReadWrite);
}

struct Trial {
  absl::Status Enqueue(int passes) const {
    const scheduler::HostRegion host = {pages.data(), kBytes};
    const scheduler::DeviceRegion own = {&memory, 0, kBytes};
    if (is_replica) HETD_RETURN_IF_ERROR(queue.Upload(host, own, {kBytes, 1}));
    for (int pass = 0; pass < passes; ++pass) {
      HETD_RETURN_IF_ERROR(
          queue.Launch(program, "increment", {{kGroups, 1, 1}, {kGroupSize, 1, 1}}, {&memory}));
    }
    return is_replica ? queue.Download(own, host, {kBytes, 1}) : absl::OkStatus();
  }

  absl::StatusOr<absl::Duration> Run(int passes) const {
    const absl::Span<int32_t> words(reinterpret_cast<int32_t*>(pages.data()), kWords);
    std::iota(words.begin(), words.end(), 0);
    const auto start = std::chrono::steady_clock::now();
    absl::Status status = Enqueue(passes);
    status.Update(queue.Finish());
    const absl::Duration time = absl::FromChrono(std::chrono::steady_clock::now() - start);
    HETD_RETURN_IF_ERROR(status);
    for (int32_t i = 0; i < kWords; ++i) {
      if (words[i] != i + passes) return absl::DataLossError("a kernel gave a wrong result");
    }
    return time;
  }

  const Mapping& pages;
  scheduler::Queue& queue;
  scheduler::Program& program;
  Memory& memory;
  bool is_replica;
};

}  // namespace

const char* NameOf(MemoryMode mode) {
  switch (mode) {
    case MemoryMode::kInPlace:
      return "in-place";
    case MemoryMode::kCoarseSvm:
      return "coarse-svm";
    case MemoryMode::kFineSvm:
      return "fine-svm";
    case MemoryMode::kCopy:
      break;
  }
  return "copy";
}

absl::Status SetMemoryMode(Device& device, absl::string_view name) {
  std::vector<absl::string_view> others;
  for (const MemoryMode mode : device.info().memory_modes) {
    if (others.emplace_back(NameOf(mode)) != name) continue;
    device.SetMemoryMode(mode);
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(device.info().name, " has no memory mode \"", name,
                                                 "\"; it has ", absl::StrJoin(others, ", ")));
}

absl::StatusOr<absl::Duration> TimeMemoryMode(Device& device) {
  HETD_ASSIGN_OR_RETURN(const Mapping pages, SharedPages());
  HETD_ASSIGN_OR_RETURN(const auto queue, device.CreateQueue());
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program, device.Load("trial", kIncrement));
  const absl::StatusOr<std::unique_ptr<Memory>> attached = device.Attach(pages.data(), kBytes);
  std::unique_ptr<Memory> replica;
  if (device.info().memory_mode == MemoryMode::kInPlace) {
    HETD_RETURN_IF_ERROR(attached.status());
  } else {
    HETD_ASSIGN_OR_RETURN(replica, device.Allocate(kBytes));
  }
  const Trial trial{pages, *queue, *program, replica != nullptr ? *replica : **attached,
                    replica != nullptr};

  HETD_RETURN_IF_ERROR(trial.Run(1).status());  // Drivers compile and allocate at first use.
  absl::Duration best = absl::InfiniteDuration();
  absl::Duration spent;
  for (int round = 0; round < kRounds && spent < kEnough; ++round) {
    HETD_ASSIGN_OR_RETURN(const absl::Duration time, trial.Run(kPasses));
    best = std::min(best, time);
    spent += time;
  }
  return best;
}

std::string ChooseMemoryMode(Device& device,
                             absl::FunctionRef<absl::StatusOr<absl::Duration>(Device&)> time) {
  const std::vector<MemoryMode> modes = device.info().memory_modes;
  if (modes.size() == 1) return "its only mode";
  MemoryMode chosen = modes.front();
  absl::Duration least = absl::InfiniteDuration();
  std::vector<std::string> outcomes;
  for (const MemoryMode mode : modes) {
    device.SetMemoryMode(mode);
    const absl::StatusOr<absl::Duration> taken = time(device);
    if (!taken.ok()) {
      const absl::string_view cause = taken.status().message();
      outcomes.push_back(
          absl::StrCat(NameOf(mode), " failed (", cause.substr(0, cause.find('\n')), ")"));
      continue;
    }
    outcomes.push_back(
        absl::StrFormat("%s %.3g ms", NameOf(mode), absl::ToDoubleMilliseconds(*taken)));
    if (const absl::Duration cost = *taken * HandicapOf(mode); cost < least) {
      least = cost;
      chosen = mode;
    }
  }
  device.SetMemoryMode(chosen);
  return "measured: " + absl::StrJoin(outcomes, ", ");
}

}  // namespace hetd::backends
