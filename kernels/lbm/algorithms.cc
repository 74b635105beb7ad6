#include "kernels/lbm/algorithms.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <memory>
#include <numbers>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/lbm/pass.h"
#include "kernels/lbm/request.h"
#include "kernels/lbm/slabs.h"
#include "scheduler/placement/machine.h"

namespace hetd::lbm {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::Kernel;
using scheduler::Machine;
using scheduler::TaskStream;
using scheduler::Tile;
using Address = absl::StatusOr<std::byte*>;
using enum scheduler::Access;

// A ring's task takes many passes for the cost of one task, and must still end soon.
constexpr int64_t kMaxRingSteps = 64;
constexpr int64_t kMaxRingUpdates = int64_t{1} << 28;
// After this many rounds of tasks the stream waits, to learn of a failure or of new timings.
constexpr uint64_t kRoundsBetweenChecks = 64;
// A check empties an accelerator's queues, so one that has the whole lattice first takes so many
// steps.
constexpr int64_t kStepsBeforeDoubting = 64;
// Rounding whole populations to f32 changes a cell's momentum by about 1e-8. That is harmless now
// and then, but not each time that the force has added less than this.
constexpr double kMinImpulse = 5e-7;
constexpr int64_t kMaxShortRequests = 100;

double FlopsOf(const Shape& shape, double layers, double steps) {
  return 10.0 * shape.directions * static_cast<double>(shape.cells_in_layer()) * layers * steps;
}

double PassFlops(const Call& call) {
  const Pass pass = Pass::Of(call.tile(0).type(), call.scalars);
  constexpr double kOfSeam = 3;  // Two layers of the far step, and four of the near one.
  const auto layers = static_cast<double>(call.tile(1).cols());
  return FlopsOf(pass.shape,
                 pass.kind == Pass::Kind::kSeam   ? kOfSeam
                 : pass.kind == Pass::Kind::kBody ? layers - kOfSeam
                                                  : layers,
                 static_cast<double>(pass.steps()));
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

Tile Layers(const Tile& tile, Range layers) {
  return tile.Cols(layers.first, layers.end - layers.first);
}

Pass PassOf(const Call& request) {
  return {ShapeOf(request), FluidOf(request), /*datum=*/IsRelative(request) ? 1.0 : 0.0};
}

// One request for steps: what it has to learn on the host first, and its tasks.
class Stepper {
 public:
  Stepper(Call request, const Slabs& slabs)
      : request_(std::move(request)),
        slabs_(slabs),
        alarms_(
            Buffer::Scratch("alarms", ShapeOf(request_).type, Alarm::kReals, 2 * slabs.most())) {}

  int64_t steps() const { return request_.scalars[kStepsAt].integer(); }
  int64_t link_count() const { return request_.scalars[kLinkCountAt].integer(); }
  Tile alarm(int64_t index) const { return Tile::Of(*alarms_).Cols(index, 1); }
  // The tile that one of the calls below found failed.
  const std::optional<Tile>& failed() const { return failed_; }

  Call AdvanceClock() {
    Call call = Read(kClock, [this](std::byte* address) {
      auto& clock = *reinterpret_cast<uint64_t*>(address);
      clock_ = static_cast<int64_t>(std::exchange(clock, clock + steps()) % (uint64_t{1} << 62));
    });
    call.operands.front().access = kReadWrite;
    return call;
  }

  Call ReadForm() {
    Call call = Read(kForm, [this](std::byte* address) {
      Form& form = *reinterpret_cast<Form*>(address);
      is_whole_ = form.is_whole != 0;
      const double impulse = force() * static_cast<double>(steps());
      if (!is_whole_ || impulse == 0) return;
      const int64_t before = std::min(form.short_requests, kMaxShortRequests);
      form.short_requests = impulse < kMinImpulse ? before + 1 : 0;
      loses_force_ = form.short_requests > kMaxShortRequests;
    });
    call.operands.front().access = kReadWrite;
    return call;
  }

  // Follows ReadForm.
  absl::Status CheckForce() const {
    if (!loses_force_) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrFormat(
        "a force of %g is lost when populations() is rounded to f32 after every %d step(s): use "
        "f64, or take at least %.0f steps in each request",
        force(), steps(), std::ceil(kMinImpulse / force())));
  }

  Call ReadWaveform() {
    return Read(kWaveform, [this](const std::byte* address) {
      const auto* samples = reinterpret_cast<const double*>(address);
      waveform_.assign(samples, samples + request_.tile(kWaveform).rows());
    });
  }

  Call FindLinks() {
    return Read(kLinks, [this](const std::byte* address) {
      const absl::Span<const Link> links(reinterpret_cast<const Link*>(address), link_count());
      const auto find = [&](int64_t layer) {
        first_link_[layer] =
            std::ranges::lower_bound(links, layer, {}, &Link::layer) - links.begin();
      };
      for (int64_t slab = 0; slab < slabs_.count(); ++slab) {
        const auto [first, end] = slabs_.layers(slab);
        for (const int64_t layer : {first, first + kHalo, end - kHalo, end}) find(layer);
      }
    });
  }

  // Sets the steps that the next tasks take.
  void Begin(int64_t done, int64_t count) {
    pass_.steps_before = clock_ + done;
    pass_.reads_whole = is_whole_ && done == 0;
    pass_.writes_whole = is_whole_ && done + count == steps();
    pass_.drives.resize(count);
    for (int64_t i = 0; i < count; ++i) pass_.drives[i] = Drive(pass_.steps_before + i + 1);
  }

  Call Body(int64_t slab) {
    return Task(slabs_.count() == 1 ? Pass::Kind::kRing : Pass::Kind::kBody, alarm(2 * slab),
                {slabs_.layers(slab)}, {.preferred = slabs_.place(slab)});
  }

  // After `slab`. Two bodies wait for it, and its halos may have far to go, so it is urgent.
  Call Seam(int64_t slab) {
    const int64_t end = slabs_.layers(slab).end;
    const int64_t first = slabs_.layers((slab + 1) % slabs_.count()).first;
    return Task(Pass::Kind::kSeam, alarm(2 * slab + 1),
                {{end - kHalo, end}, {first, first + kHalo}},
                {.priority = 1, .preferred = slabs_.place(slab)});
  }

 private:
  double force() const {
    return std::hypot(pass_.fluid.force[0], pass_.fluid.force[1], pass_.fluid.force[2]);
  }

  template <typename Use>
  Call Read(TileAt at, Use use) {
    return Inspect(request_.tile(at), [this, at, use](const Address& address) {
      if (address.ok()) {
        use(*address);
      } else {
        failed_ = request_.tile(at);
      }
    });
  }

  // The waveform repeats, and is linear between its samples. The ramp is half a cosine.
  double Drive(int64_t step) const {
    if (waveform_.empty()) return 1;
    const auto time = static_cast<double>(step);
    const double period = request_.scalars[kPeriodAt].real(),
                 ramp = request_.scalars[kRampAt].real();
    const size_t size = waveform_.size();
    const double place = period > 0 ? std::fmod(time, period) / period * size : 0;
    const auto sample = static_cast<size_t>(place);
    const double value =
        std::lerp(waveform_[sample % size], waveform_[(sample + 1) % size], place - sample);
    return time < ramp ? value * (1 - std::cos(std::numbers::pi * time / ramp)) / 2 : value;
  }

  Call Task(Pass::Kind kind, const Tile& alarm, std::initializer_list<Range> parts,
            scheduler::Order order) {
    Call call{
        .kernel = &PassKernel(), .operands = {{alarm, kReadWrite}}, .order = std::move(order)};
    pass_.kind = kind;
    bool* has_links = pass_.has_links.data();
    for (const Range layers : parts) {
      call.operands.push_back({Layers(request_.tile(kPopulations), layers), kReadWrite});
      call.operands.push_back({Layers(request_.tile(kWords), layers), kRead});
      const Range links = {first_link_[layers.first], first_link_[layers.end]};
      *has_links++ = links.end > links.first;
      if (links.end <= links.first) continue;
      call.operands.push_back({Layers(request_.tile(kLinks), links), kRead});
      call.operands.push_back({Layers(request_.tile(kValues), links), kReadWrite});
    }
    pass_.AppendTo(call);
    return call;
  }

  const Call request_;
  const Slabs& slabs_;
  const std::shared_ptr<Buffer> alarms_;
  Pass pass_ = PassOf(request_);
  bool is_whole_ = false;
  bool loses_force_ = false;
  std::optional<Tile> failed_;
  int64_t clock_ = 0;
  std::vector<double> waveform_;
  absl::flat_hash_map<int64_t, int64_t> first_link_;  // Of the layers at which parts begin or end.
};

Slabs SlabsOf(const Call& request, const Machine& machine) {
  const Shape shape = ShapeOf(request);
  const int64_t layers = request.tile(kPopulations).cols();
  return {shape,
          layers,
          request.scalars[kSlabsAt].integer(),
          PassKernel(),
          FlopsOf(shape, static_cast<double>(layers), 2),
          machine};
}

TaskStream Steps(Call request, Machine machine) {
  Slabs slabs = SlabsOf(request, machine);
  const Tile populations = request.tile(kPopulations);
  const int64_t cells = ShapeOf(request).cells_in_layer() * populations.cols();
  const int64_t ring_steps = 2 * std::clamp(kMaxRingUpdates / cells / 2, 1L, kMaxRingSteps / 2);
  const bool is_relative = IsRelative(request);
  Stepper stepper(std::move(request), slabs);
  if (is_relative) co_yield stepper.ReadForm();
  if (const absl::Status kept = stepper.CheckForce(); !kept.ok()) {
    co_yield Fail(populations, kept);
    co_return;
  }
  co_yield stepper.AdvanceClock();
  if (stepper.link_count() > 0) co_yield stepper.ReadWaveform();

  absl::StatusOr<double> checked;
  uint64_t round = 0;
  for (int64_t done = 0, count = 0; round == 0 || done < stepper.steps(); done += count, ++round) {
    // With several devices the first checks come early, since the shares are then a guess.
    const bool is_early_check = slabs.has_choice() && std::has_single_bit(round) &&
                                (done >= kStepsBeforeDoubting || !slabs.AreOnOneAccelerator());
    if (round % kRoundsBetweenChecks == 0 || is_early_check) {
      if (round > 0) co_yield Fetch(stepper.alarm(0), &checked);
      if (round > 0 && !checked.ok()) co_return;
      const bool is_cut_anew = slabs.Place(static_cast<double>(stepper.steps() - done) / 2);
      if (is_cut_anew && stepper.link_count() > 0) co_yield stepper.FindLinks();
    }
    if (stepper.failed()) co_yield PassFailure(*stepper.failed(), populations);
    count = std::min(slabs.count() > 1 ? 2 : ring_steps, stepper.steps() - done);
    if (stepper.failed() || count == 0) co_return;
    stepper.Begin(done, count);
    for (int64_t slab = 0; slab < slabs.count(); ++slab) co_yield stepper.Body(slab);
    if (slabs.count() == 1) continue;
    for (int64_t slab = 0; slab < slabs.count(); ++slab) co_yield stepper.Seam(slab);
  }
}

TaskStream Fields(Call request, Machine machine) {
  Slabs slabs = SlabsOf(request, machine);
  slabs.Place(1);
  for (int64_t slab = 0; slab < slabs.count(); ++slab) {
    Call call{.kernel = &MeasureKernel(), .order = {.preferred = slabs.place(slab)}};
    for (const TileAt at : {kFields, kPopulations, kWords}) {
      call.operands.push_back(
          {Layers(request.tile(at), slabs.layers(slab)), request.operands[at].access});
    }
    PassOf(request).AppendTo(call);
    co_yield std::move(call);
  }
}

template <TaskStream (*kStream)(Call, Machine)>
const Kernel* Algorithm(Kernel declared) {
  declared.expand = [](const Call& call, const Machine& machine) {
    return kStream({call.kernel, call.operands, call.scalars}, machine);
  };
  return new Kernel(std::move(declared));
}

const Kernel* StepsAlgorithm(bool is_relative) {
  Kernel steps = DeclareSteps(is_relative);
  steps.flops = [](const Call& call) {
    return FlopsOf(ShapeOf(call), static_cast<double>(call.tile(kPopulations).cols()),
                   call.scalars[kStepsAt].real());
  };
  return Algorithm<Steps>(std::move(steps));
}

}  // namespace

std::vector<const Kernel*> Algorithms() {
  static const std::array kAll = {StepsAlgorithm(false), StepsAlgorithm(true),
                                  Algorithm<Fields>(DeclareFields(false)),
                                  Algorithm<Fields>(DeclareFields(true))};
  return {kAll.begin(), kAll.end()};
}

}  // namespace hetd::lbm
