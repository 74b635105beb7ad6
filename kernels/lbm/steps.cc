// The operations that run on a lattice's devices, slab by slab: "lbm_steps" and "lbm_fields".
#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/lbm/declared.h"
#include "kernels/lbm/pass.h"
#include "kernels/lbm/slabs.h"
#include "kernels/prepared/host_steps.h"
#include "scheduler/placement/machine.h"

namespace hetd::lbm {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::Kernel;
using scheduler::Machine;
using scheduler::TaskStream;
using scheduler::Tile;
using enum scheduler::Access;

// A ring's task takes many passes for the cost of one task, and must still end soon.
constexpr int64_t kMaxRingSteps = 64;
constexpr int64_t kMaxRingUpdates = int64_t{1} << 28;
// After this many rounds of tasks the stream waits, to learn of a failure or of new timings.
constexpr uint64_t kRoundsBetweenChecks = 64;
// A check empties an accelerator's queues, so one that has the whole lattice takes this many steps
// before the first.
constexpr int64_t kStepsBeforeFirstCheck = 64;
// Rounding whole populations to f32 changes a cell's momentum by about 1e-8. That is harmless now
// and then, but not each time that the force has added less than this.
constexpr double kMinImpulse = 5e-7;
constexpr int64_t kMaxShortRequests = 100;

// By the task's cells, of which a body's stages leave out as many as a seam's take.
double PassFlops(const Call& call) {
  const Pass pass = Pass::Of(call.tile(0).type(), call.scalars);
  const Shape& shape = pass.shape;
  const Tile& populations = call.tile(2);
  const double layers = shape.is_sparse
                            ? static_cast<double>(populations.rect.size()) /
                                  static_cast<double>(shape.directions * shape.cells_in_layer())
                            : static_cast<double>(populations.cols());
  const auto in_seam = static_cast<double>(Stage::CountFor(pass.steps()) + 1);
  const double stepped = pass.kind == Pass::Kind::kSeam   ? in_seam
                         : pass.kind == Pass::Kind::kBody ? std::max(layers - in_seam, 1.0)
                                                          : layers;
  return stepped * shape.FlopsOf(1, pass.steps());
}

absl::Status PassOnHost(const scheduler::Launch& launch) {
  const Pass pass = Pass::Of(launch.tiles[0].type, launch.scalars);
  return (pass.shape.is_sparse ? SparsePassOnHost : BoxPassOnHost)(launch, pass);
}

absl::Status MeasureOnHost(const scheduler::Launch& launch) {
  const Pass pass = Pass::Of(launch.tiles[0].type, launch.scalars);
  return (pass.shape.is_sparse ? SparseMeasureOnHost : BoxMeasureOnHost)(launch, pass);
}

const Kernel& PassKernel() {
  static const auto& kernel =
      *new Kernel{.name = "lbm_pass",
                  .uses_team = true,
                  .flops = PassFlops,
                  .variants = {{cpu::kBackendName, PassOnHost}, {Kernel::kPortable, PassOnDevice}}};
  return kernel;
}

const Kernel& MeasureKernel() {
  static const auto& kernel = *new Kernel{
      .name = "lbm_measure",
      .uses_team = true,
      .variants = {{cpu::kBackendName, MeasureOnHost}, {Kernel::kPortable, MeasureOnDevice}}};
  return kernel;
}

Slabs SlabsOf(const Lattice& lattice, const Machine& machine) {
  return {lattice.shape(),
          lattice.layers(),
          lattice.parameters().slabs,
          PassKernel(),
          lattice.shape().FlopsOf(lattice.layers(), 2),
          machine,
          lattice.sparse() != nullptr ? &lattice.sparse()->cells() : nullptr};
}

// Counts a request, and refuses it if the rounding at the ends of requests has swallowed the force
// for too long.
absl::Status CheckForceSurvives(Lattice& lattice, int64_t steps) {
  Lattice::Rounding& rounding = lattice.rounding();
  const auto [fx, fy, fz] = lattice.parameters().fluid.force;
  const double force = std::hypot(fx, fy, fz), impulse = force * static_cast<double>(steps);
  if (!rounding.is_whole || impulse == 0) return absl::OkStatus();
  rounding.short_requests = impulse < kMinImpulse ? rounding.short_requests + 1 : 0;
  if (rounding.short_requests <= kMaxShortRequests) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "a force of %g is lost when populations() is rounded to f32 after every %d step(s): use "
      "f64, or take at least %.0f steps in each request",
      force, steps, std::ceil(kMinImpulse / force)));
}

// Makes the tasks of one request for steps.
class Stepper {
 public:
  Stepper(const LbmStepsArgs& request, const Slabs& slabs)
      : request_(request),
        lattice_(*request.lattice),
        slabs_(slabs),
        instabilities_(Buffer::Scratch("instabilities", lattice_.type(), Instability::kReals,
                                       2 * slabs.max_count())),
        pass_(Pass::Of(lattice_)),
        is_whole_(lattice_.datum_between_requests() != lattice_.datum()) {}

  // Where a slab's body, at twice its index, or the seam after it reports an instability.
  Tile instability(int64_t index) const { return Tile::Of(*instabilities_).Cols(index, 1); }
  bool has_clock() const { return clock_.has_value(); }

  // Reads the clock and adds the request's steps to it, unless it has failed.
  Call AdvanceClock() {
    Call call = Inspect(request_.clock, [this](const absl::StatusOr<std::byte*>& address) {
      if (!address.ok()) return;
      auto& clock = *reinterpret_cast<uint64_t*>(*address);
      const uint64_t before = clock;
      clock = before + request_.steps;
      clock_ = static_cast<int64_t>(before % (uint64_t{1} << 62));
    });
    call.operands.front().access = kReadWrite;
    return call;
  }

  // The steps after `done` of the request's until the outlets' pressures next change.
  int64_t StepsToCoupling(int64_t done) const {
    return Circuit::kInterval - (*clock_ + done) % Circuit::kInterval;
  }

  // Gives the outlets their pressures, after `done` of the request's steps. If there were any, it
  // first moves the circuit on.
  Call Couple(int64_t done) const {
    const Tile values = lattice_.link_values();
    Call call{.operands = {{*request_.circuit, kReadWrite}, {values, kReadWrite}},
              .action = std::make_unique<scheduler::HostAction>()};
    call.action->run = [lattice = request_.lattice, values, done,
                        risen = lattice_.parameters().inflow.RampAt(*clock_ + done)](
                           const absl::StatusOr<std::byte*>& address) {
      if (!address.ok()) return;
      auto* const state = reinterpret_cast<CircuitRecord*>(*address);
      const auto couple = [&]<typename Real>(Real* links) {
        if (done > 0) lattice->circuit().Advance(links, lattice->datum(), risen, state);
        lattice->circuit().Apply(state, lattice->datum(), links);
      };
      if (lattice->type() == scheduler::ElementType::kF32) {
        couple(prepared::ElementsOf<float>(values).data());
      } else {
        couple(prepared::ElementsOf<double>(values).data());
      }
    };
    return call;
  }

  // The next tasks take `count` steps, after `done` of the request's.
  void Begin(int64_t done, int64_t count) {
    pass_.depth = slabs_.depth();
    pass_.steps_before = *clock_ + done;
    pass_.reads_whole = is_whole_ && done == 0;
    pass_.writes_whole = is_whole_ && done + count == request_.steps;
    pass_.inflow_factors.resize(count);
    for (int64_t i = 0; i < count; ++i) {
      pass_.inflow_factors[i] = lattice_.parameters().inflow.FactorAt(pass_.steps_before + i + 1);
    }
  }

  Call Body(int64_t slab) {
    return Task(slabs_.count() == 1 ? Pass::Kind::kRing : Pass::Kind::kBody, instability(2 * slab),
                {slabs_.layers(slab)}, {.preferred = slabs_.devices(slab)});
  }

  // After `slab`. Two bodies wait for it, and its halos may have far to go, so it is urgent.
  Call Seam(int64_t slab) {
    const int64_t end = slabs_.layers(slab).end;
    const int64_t first = slabs_.layers((slab + 1) % slabs_.count()).first;
    const int64_t halo = Stage::CountFor(pass_.steps());
    return Task(Pass::Kind::kSeam, instability(2 * slab + 1),
                {{end - halo, end}, {first, first + halo}},
                {.priority = 1, .preferred = slabs_.devices(slab)});
  }

 private:
  Call Task(Pass::Kind kind, const Tile& report, std::initializer_list<Range> parts,
            scheduler::Order order) {
    Call call{.kernel = &PassKernel(),
              .operands = {{report, kReadWrite}, {lattice_.fluid(), kRead}},
              .order = std::move(order)};
    pass_.kind = kind;
    for (const Range layers : parts)
      pass_.AppendPart(lattice_, {request_.populations, kReadWrite}, layers, call);
    pass_.AppendTo(call);
    return call;
  }

  const LbmStepsArgs& request_;
  const Lattice& lattice_;
  const Slabs& slabs_;
  const std::shared_ptr<Buffer> instabilities_;
  Pass pass_;
  const bool is_whole_;
  std::optional<int64_t> clock_;  // Before the request.
};

}  // namespace

TaskStream Expand(LbmStepsArgs args, Machine machine) {
  Lattice& lattice = *args.lattice;
  if (const absl::Status survives = CheckForceSurvives(lattice, args.steps); !survives.ok()) {
    co_yield Fail(args.populations, survives);
    co_return;
  }
  Slabs slabs = SlabsOf(lattice, machine);
  Stepper stepper(args, slabs);
  co_yield stepper.AdvanceClock();
  if (!stepper.has_clock()) {
    co_yield PassFailure(args.clock, args.populations);
    co_return;
  }

  const bool is_coupled = !lattice.circuit().empty();
  if (is_coupled) co_yield stepper.Couple(0);

  const int64_t cells = lattice.shape().cells_in_layer() * lattice.layers();
  const int64_t ring_steps = 2 * std::clamp(kMaxRingUpdates / cells / 2, 1L, kMaxRingSteps / 2);
  absl::StatusOr<double> checked;
  uint64_t round = 0;
  for (int64_t done = 0, count = 0; done < args.steps; done += count, ++round) {
    // With several devices the first checks come early, since the shares are then a guess.
    const bool is_early_check = slabs.has_several_devices() && std::has_single_bit(round) &&
                                (done >= kStepsBeforeFirstCheck || !slabs.AreOnOneAccelerator());
    if (round % kRoundsBetweenChecks == 0 || is_early_check) {
      if (round > 0) co_yield Fetch(stepper.instability(0), &checked);
      if (round > 0 && !checked.ok()) co_return;
      slabs.Place(static_cast<double>(args.steps - done) / 2);
    }
    count = std::min(slabs.count() > 1 ? slabs.depth() : ring_steps, args.steps - done);
    if (is_coupled) count = std::min(count, stepper.StepsToCoupling(done));
    stepper.Begin(done, count);
    for (int64_t slab = 0; slab < slabs.count(); ++slab) co_yield stepper.Body(slab);
    for (int64_t slab = 0; slab < slabs.count() && slabs.count() > 1; ++slab)
      co_yield stepper.Seam(slab);
    if (is_coupled && count == stepper.StepsToCoupling(done)) co_yield stepper.Couple(done + count);
  }
}

TaskStream Expand(LbmFieldsArgs args, Machine machine) {
  const Lattice& lattice = *args.lattice;
  Pass pass = Pass::Of(lattice);
  pass.datum = lattice.datum_between_requests();
  Slabs slabs = SlabsOf(lattice, machine);
  slabs.Place(1);
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    const Range layers = slabs.layers(slab), columns = lattice.FieldColumnsOf(layers);
    if (columns.size() == 0) continue;
    Call call{.kernel = &MeasureKernel(), .order = {.preferred = slabs.devices(slab)}};
    call.operands.push_back({args.fields.Cols(columns.first, columns.size()), kWrite});
    call.operands.push_back({lattice.fluid(), kRead});
    pass.AppendPart(lattice, {args.populations, kRead}, layers, call);
    pass.AppendTo(call);
    co_yield std::move(call);
  }
}

}  // namespace hetd::lbm
