#include "kernels/tune.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/dense/cpu/tuning.h"
#include "kernels/fem/variants.h"
#include "scheduler/operation/autotuner.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/shares.h"

namespace hetd::kernels {
namespace {

using scheduler::Call;
using scheduler::ElementType;
using scheduler::Kernel;
using scheduler::Scalar;
using scheduler::Tunable;

// `only` is a place in this list, so new ones go at its end.
const std::vector<const Tunable*>& Tunables() {
  static const auto* const kTunables = [] {
    auto* const all = new std::vector<const Tunable*>;
    for (const auto* family : {&fem::Tunables(), &dense::cpu::Tunables()}) {
      for (const Tunable& tunable : *family) all->push_back(&tunable);
    }
    return all;
  }();
  return *kTunables;
}

absl::Status Search(const scheduler::Launch& launch) {
  return launch.tuner->Search(*Tunables()[launch.scalars[0].integer()], launch,
                              launch.scalars[1].real());
}

// One search at a time, since devices share the memory's bandwidth.
scheduler::TaskStream Tune(Scalar seconds, int64_t only, scheduler::Machine machine) {
  static const auto& search =
      *new Kernel{.name = "tune_search",
                  .variants = {{cpu::kBackendName, Search}, {Kernel::kPortable, Search}}};
  constexpr const char* kVerdicts[] = {"right", "chosen", "wrong", "failed"};
  for (const int index : AbleDevices(machine, ElementType::kF32)) {
    const scheduler::Device& device = *machine.devices[index];
    for (int64_t i = 0; i < std::ssize(Tunables()); ++i) {
      const Tunable& tunable = *Tunables()[i];
      if ((only >= 0 && i != only) || (tunable.needs_f64 && !device.info().has_f64)) continue;
      if (tunable.knobs(device.info()).empty()) continue;
      const auto token = scheduler::Buffer::Scratch("token", ElementType::kI32, 1, 1);
      Call call{.kernel = &search, .order = {.devices = scheduler::Only(index)}};
      call.operands.push_back({scheduler::Tile::Of(*token), scheduler::Access::kReadWrite});
      call.scalars.push_back(Scalar::Integer(i));
      call.scalars.push_back(seconds);
      co_yield std::move(call);
      absl::StatusOr<double> ended;
      co_yield Fetch(scheduler::Tile::Of(*token), &ended);
      for (const scheduler::Autotuner::Trial& trial : machine.tuner->Trials(tunable, device)) {
        machine.Announce(absl::StrCat(device.info().name, "/", tunable.name, "/", trial.tuning, "/",
                                      kVerdicts[static_cast<int>(trial.verdict)]),
                         Scalar::Real(trial.seconds));
      }
    }
  }
}

}  // namespace

std::vector<const Kernel*> TuningKernels() {
  static const auto* const kTune = new Kernel{
      .name = "tune",
      .scalars = {{"seconds", false, Scalar::Real(30)}, {"only", true, Scalar::Integer(-1)}},
      .check =
          [](Call& call) {
            return call.scalars[1].integer() < std::ssize(Tunables())
                       ? absl::OkStatus()
                       : absl::InvalidArgumentError(absl::StrCat(
                             "there are only ", Tunables().size(), " tunable kernels"));
          },
      .expand =
          [](const Call& call, const scheduler::Machine& machine) {
            return Tune(call.scalars[0], call.scalars[1].integer(), machine);
          }};
  return {kTune};
}

}  // namespace hetd::kernels
