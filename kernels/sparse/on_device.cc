// The tasks on an accelerator: one launch each, with a group for each part.
#include <array>
#include <vector>

#include "base/status_macros.h"
#include "kernels/backends/real_prelude.h"
#include "kernels/sparse/tasks.h"

namespace hetd::sparse {
namespace {

using scheduler::ElementType;
using scheduler::Launch;
using scheduler::PlacedTile;

constexpr const char* kDeviceFiles[] = {
#include "pointwise.cl.inc"
    ,
#include "device.cl.inc"
};

// The arguments of an entry in device.cl, and its launch. The task's first tile is a vector.
class Entry {
 public:
  explicit Entry(const Launch& launch) : launch_(launch), first_(launch.tiles.front()) {
    arguments_.reserve(kMaxArguments);
    arguments_.insert(arguments_.end(), {first_.rows, PartsOf(first_.rows)});
  }

  // The tile begins `before` elements into the array that the entry indexes.
  void AddTile(int role, int64_t before = 0) {
    const PlacedTile* const tile = role >= 0 ? TileInRole(launch_, role) : nullptr;
    arguments_.emplace_back((tile != nullptr ? *tile : first_).memory);
    arguments_.emplace_back(tile != nullptr ? tile->offset - before : int64_t{-1});
  }
  void AddInt(int64_t value) { arguments_.emplace_back(static_cast<int32_t>(value)); }
  void AddReal(double value) {
    arguments_.push_back(is_f64() ? scheduler::LaunchArgument(value) : static_cast<float>(value));
  }
  void AddInput(Pass::Input input) {
    AddTile(input.role);
    AddInt(input.is_scaled ? 1 : 0);
  }

  absl::Status Start(const char* name) const {
    static const auto& sources =
        *new std::array{DeviceSource(ElementType::kF32), DeviceSource(ElementType::kF64)};
    HETD_ASSIGN_OR_RETURN(
        scheduler::Program* const program,
        launch_.device.Load(is_f64() ? "sparse.f64" : "sparse.f32", sources[is_f64()]));
    return launch_.queue.Launch(*program, name, {{PartsOf(first_.rows), 1, 1}, {kPartRows, 1, 1}},
                                arguments_);
  }

 private:
  static constexpr size_t kMaxArguments = 64;

  bool is_f64() const { return first_.type == ElementType::kF64; }

  const Launch& launch_;
  const PlacedTile& first_;
  std::vector<scheduler::LaunchArgument> arguments_;
};

}  // namespace

std::string DeviceSource(ElementType type) {
  static_assert(Pass::kMaxUpdates == 3 && kSums == 3 && kPointwiseVectors == 4,
                "device.cl spells out the arguments for each");
#define HETD_CONSTANT(name, ...) {#name, name},
  std::string source = backends::RealPrelude(
      type, {{"kSliceWords", Slice::kWords},
             {"kUnitWords", Slice::kUnitWords},
             HETD_CONSTANT(kSlice) HETD_CONSTANT(kSums) HETD_CONSTANT(kPartRows) HETD_CONSTANT(
                 kPointwiseVectors) HETD_POINTWISE(HETD_CONSTANT) HETD_PRODUCTS(HETD_CONSTANT)});
#undef HETD_CONSTANT
  for (const char* file : kDeviceFiles) source += file;
  return source;
}

absl::Status ProductOnDevice(const Launch& launch) {
  const auto scalar = [&](ProductScalar at) { return launch.scalars[at].integer(); };
  Entry entry(launch);
  entry.AddTile(kOut);
  entry.AddTile(kSlices);
  entry.AddTile(kOffsets, scalar(kUnitBase) * Slice::kUnitWords);
  entry.AddTile(kValues, scalar(kStepBase) * kSlice);
  entry.AddTile(kIn, scalar(kColumnBase));
  entry.AddTile(kAgainst);
  if (scalar(kKind) != kPlain) {
    entry.AddInt(scalar(kKind));
    return entry.Start("careful_product");
  }
  for (const int role : {kScales, kProductSums, kFlags}) entry.AddTile(role);
  entry.AddInt(scalar(kSkipAt));
  return entry.Start("product");
}

absl::Status PassOnDevice(const Launch& launch) {
  const Pass pass = Pass::Of(launch);
  Entry entry(launch);
  for (const int role : {Pass::kDiagonal, Pass::kPartialSums, Pass::kNumbers}) entry.AddTile(role);
  entry.AddInt(pass.skip_at);
  entry.AddInt(pass.update_count);
  entry.AddInt(pass.dot_count);
  for (const Pass::Update& update : pass.updates) {
    entry.AddTile(update.out);
    entry.AddReal(update.factor);
    entry.AddInt(update.factor_at);
    entry.AddInput(update.x);
    entry.AddInput(update.y);
  }
  for (const Pass::Dot& dot : pass.dots) {
    entry.AddInput(dot.x);
    entry.AddInput(dot.y);
  }
  return entry.Start("fused_pass");
}

absl::Status PointwiseOnDevice(const Launch& launch) {
  const int64_t which = launch.scalars[kWhich].integer();
  Entry entry(launch);
  for (int role = 0; role <= kPointwiseSums; ++role) entry.AddTile(role);
  entry.AddInt(which);
  entry.AddInt(kPointwiseUses[which].reads);
  entry.AddInt(kPointwiseUses[which].writes);
  entry.AddReal(launch.scalars[kFirstNumber].real());
  entry.AddReal(launch.scalars[kSecondNumber].real());
  return entry.Start("pointwise");
}

}  // namespace hetd::sparse
