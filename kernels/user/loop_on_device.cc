// A piece on an accelerator: a work-item for each iteration, with neighbours along the first index.
// kernels/jit/entries.h gives the entries' arguments.
#include <algorithm>
#include <array>
#include <vector>

#include "base/status_macros.h"
#include "kernels/user/loop_kernel.h"

namespace hetd::user {
namespace {

using jit::Box;
using jit::Reduction;
using scheduler::Launch;
using scheduler::LaunchArgument;
using scheduler::LaunchShape;
using scheduler::PlacedTile;
using Arguments = std::vector<LaunchArgument>;
using Triple = std::array<int64_t, 3>;

// What CUDA, HIP and Level Zero all take in one launch, for groups of up to 1024.
constexpr Triple kMostGroupsAlong = {(1 << 22) - 1, 65535, 65535};

absl::StatusOr<scheduler::Program*> Load(const Launch& launch, const DeviceProgram& program) {
  auto loaded = launch.device.Load(program.key, program.code);
  if (!loaded.ok()) return jit::InUsersTerms(loaded.status());
  return loaded;
}

// As wide as the first index allows, so that accesses coalesce. There are only a few shapes, since
// some drivers compile a kernel again for each.
Triple GroupSize(const Box& box) {
  const auto fit = [](int64_t extent, int64_t most) {
    int64_t size = most;
    while (size >= 4 * extent && size >= 4) size /= 4;
    return size;
  };
  if (box.extent(1) * box.extent(2) <= 1) return {jit::kGroupItems, 1, 1};
  const int64_t x = fit(box.extent(0), jit::kGroupItems);
  const int64_t y = jit::kGroupItems / x;
  // A group is at most 64 deep.
  const int64_t z = box.extent(2) > 1 ? std::min<int64_t>(y / fit(box.extent(1), y), 64) : 1;
  return {x, y / z, z};
}

int64_t GroupsAlong(const Box& box, const Triple& size, int axis) {
  return (box.extent(axis) + size[axis] - 1) / size[axis];
}

void AppendReduction(Reduction reduction, const PlacedTile& results, Arguments& arguments) {
  const LaunchArgument identity =
      WithType(results.type, [&]<typename T>(T) { return LaunchArgument(Identity<T>(reduction)); });
  arguments.insert(arguments.end(),
                   {static_cast<int32_t>(reduction), identity, results.memory, results.offset});
}

absl::Status Finish(const Launch& launch, const PlacedTile& values, int64_t count,
                    const PlacedTile& result) {
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program,
                        Load(launch, LoopKernel::Of(launch.kernel).code().portable));
  Arguments arguments = {count, values.memory, values.offset};
  AppendReduction(LoopScalars(launch.scalars).reduction(), result, arguments);
  return launch.queue.Launch(*program, jit::kFinishEntry, {.group_size = {jit::kGroupItems, 1, 1}},
                             arguments);
}

class Piece {
 public:
  Piece(const Launch& launch, const DeviceProgram& source, scheduler::Program& program)
      : launch_(launch),
        signature_(LoopKernel::Of(launch.kernel).signature()),
        scalars_(launch.scalars),
        source_(source),
        program_(program),
        size_(source.group_size[0] > 0 ? source.group_size : GroupSize(scalars_.box())) {}

  absl::Status Run() const { return signature_.result ? Reduce() : Cover(scalars_.box()); }

 private:
  Arguments ArgumentsFor(const Box& box) const {
    Arguments arguments;
    for (int axis = 0; axis < signature_.dimensions; ++axis) {
      arguments.insert(arguments.end(), {box.first[axis], box.end[axis]});
    }
    const PlacedTile* tile = launch_.tiles.data();
    for (size_t i = 0; i < signature_.parameters.size(); ++i) {
      const scheduler::Scalar scalar = scalars_.parameter(i).first;
      if (signature_.parameters[i].access) {
        const int64_t offset = tile->offset * PartsIn(tile->type);
        arguments.insert(arguments.end(), {tile->memory, offset - scalar.integer()});
        ++tile;
      } else {
        arguments.push_back(WithType(signature_.parameters[i].type, [&]<typename T>(T) {
          return LaunchArgument(ValueAs<T>(scalar));
        }));
      }
    }
    return arguments;
  }

  // Halves a box that is too large for one launch.
  absl::Status Cover(const Box& box) const {
    LaunchShape shape{.group_size = size_};
    for (int axis = 0; axis < jit::kMaxDimensions; ++axis) {
      shape.groups[axis] = GroupsAlong(box, size_, axis);
      if (shape.groups[axis] <= kMostGroupsAlong[axis]) continue;
      Box front = box, back = box;
      front.end[axis] = back.first[axis] = box.first[axis] + shape.groups[axis] / 2 * size_[axis];
      HETD_RETURN_IF_ERROR(Cover(front));
      return Cover(back);
    }
    return launch_.queue.Launch(program_, source_.entry, shape, ArgumentsFor(box));
  }

  absl::Status Reduce() const {
    const Box box = scalars_.box();
    const PlacedTile& result = launch_.tiles[launch_.tiles.size() - 2];
    const PlacedTile& values = launch_.tiles.back();
    LaunchShape shape{.group_size = size_};
    int64_t groups = 1;
    for (int axis = 0; axis < jit::kMaxDimensions; ++axis) {
      shape.groups[axis] =
          std::clamp<int64_t>(GroupsAlong(box, size_, axis), 1, kMostGroups / groups);
      groups *= shape.groups[axis];
    }
    Arguments arguments = ArgumentsFor(box);
    AppendReduction(scalars_.reduction(), groups == 1 ? result : values, arguments);
    HETD_RETURN_IF_ERROR(launch_.queue.Launch(program_, source_.entry, shape, arguments));
    return groups == 1 ? absl::OkStatus() : Finish(launch_, values, groups, result);
  }

  const Launch& launch_;
  const jit::Signature& signature_;
  const LoopScalars scalars_;
  const DeviceProgram& source_;
  scheduler::Program& program_;
  const Triple size_;
};

}  // namespace

absl::Status RunPieceOnDevice(const Launch& launch) {
  const LoopKernel::Code& code = LoopKernel::Of(launch.kernel).code();
  const auto native = code.native.find(launch.device.info().backend);
  const DeviceProgram& source = native != code.native.end() ? native->second : code.portable;
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program, Load(launch, source));
  return Piece(launch, source, *program).Run();
}

absl::Status FinishOnDevice(const Launch& launch) {
  return Finish(launch, launch.tiles[0], launch.tiles[0].rows, launch.tiles[1]);
}

}  // namespace hetd::user
