// The operation "tune", which times the variants of every tunable kernel on each device.
#include <memory>

#include "absl/strings/str_cat.h"
#include "kernels/control/declared.h"
#include "kernels/dense/cpu/tuning.h"
#include "kernels/fem/integration/variants.h"
#include "scheduler/operation/autotuner.h"
#include "scheduler/placement/machine.h"
#include "scheduler/placement/shares.h"

namespace hetd::control {
namespace {

using scheduler::Call;
using scheduler::ElementType;
using scheduler::Scalar;
using scheduler::Tunable;

// `only` is a place in this list, so new ones go at its end.
const std::vector<const Tunable*>& Tunables() {
  static const auto* const kTunables = [] {
    auto* const all = new std::vector<const Tunable*>;
    for (const auto* family :
         {&fem::UnrolledTunables(), &dense::cpu::Tunables(), &fem::TabulatedTunables()}) {
      for (const Tunable& tunable : *family) all->push_back(&tunable);
    }
    return all;
  }();
  return *kTunables;
}

}  // namespace

absl::Status CheckTunable(int64_t number) {
  if (number < std::ssize(Tunables())) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("there are only ", Tunables().size(), " tunable kernels"));
}

absl::Status Run(const TuneSearchArgs& args, const scheduler::Launch& launch) {
  return launch.tuner->Search(*Tunables()[args.tunable], launch, args.seconds);
}

// One search at a time, since devices share the memory's bandwidth.
scheduler::TaskStream Expand(TuneArgs args, scheduler::Machine machine) {
  constexpr const char* kVerdicts[] = {"right", "chosen", "wrong", "failed"};
  for (const int index : AbleDevices(machine, ElementType::kF32)) {
    const scheduler::Device& device = *machine.devices[index];
    for (int64_t i = 0; i < std::ssize(Tunables()); ++i) {
      const Tunable& tunable = *Tunables()[i];
      if ((args.only >= 0 && i != args.only) || (tunable.needs_f64 && !device.info().has_f64))
        continue;
      if (tunable.knobs(device.info()).empty()) continue;
      const auto token = scheduler::Buffer::Scratch("token", ElementType::kI32, 1, 1);
      Call call = TuneSearch(scheduler::Tile::Of(*token), i, args.seconds);
      call.order.devices = scheduler::Only(index);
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

}  // namespace hetd::control
