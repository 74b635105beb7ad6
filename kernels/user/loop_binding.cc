// Holds a client's loop against its kernel's signature.
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "kernels/user/loop_kernel.h"

namespace hetd::user {
namespace {

using jit::Parameter;
using scheduler::ElementType;
using scheduler::Tile;

// Leaves room to round counts up.
constexpr int64_t kMaxIterations = int64_t{1} << 60;

template <typename... Parts>
absl::Status Refusal(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::StatusOr<jit::Box> BoxOf(const jit::Signature& kernel, const std::vector<int64_t>& range) {
  if (std::ssize(range) != kernel.dimensions) {
    return Refusal("it has ", kernel.dimensions, " INDEX parameters, and the range has ",
                   range.size(), " extents");
  }
  jit::Box box;
  int64_t most = kMaxIterations;
  for (int axis = 0; axis < kernel.dimensions; ++axis) {
    if (range[axis] < 0 || range[axis] > most) {
      return Refusal("the range ", absl::StrJoin(range, " x "), " is negative, or above 2^60");
    }
    box.end[axis] = range[axis];
    most /= std::max<int64_t>(range[axis], 1);
  }
  return box;
}

absl::Status CheckValue(const Parameter& parameter, const Argument& argument) {
  const char* type = jit::DialectName(parameter.type);
  if (!argument.value) {
    return Refusal(parameter.name, " is a ", type, ", and was given an array; declare it as IN(",
                   type, ") to read it from a tile");
  }
  if (argument.value->imag() != 0) {
    return Refusal(parameter.name, " is a ", type, ", and was given a complex number");
  }
  if (IsReal(parameter.type)) return absl::OkStatus();
  if (!argument.value->is_integer()) {
    return Refusal(parameter.name, " is of type ", type, ", and was given a real number");
  }
  if (parameter.type == ElementType::kI32 && !std::in_range<int32_t>(argument.value->integer())) {
    return Refusal(parameter.name, " is an int, which cannot hold ", argument.value->integer());
  }
  return absl::OkStatus();
}

absl::Status CheckArray(const Parameter& parameter, const Argument& argument) {
  const char* type = jit::DialectName(parameter.type);
  if (argument.value) {
    return Refusal(parameter.name, " is an array of ", type, ", and was given a number");
  }
  const Tile& tile = argument.array;
  if (PartOf(tile.type()) != parameter.type) {
    return Refusal(parameter.name, " is an array of ", type, ", and ", tile.ToString(), " holds ",
                   jit::DialectName(tile.type()));
  }
  if (tile.conjugated) return Refusal(parameter.name, " cannot be conjugated");
  if (tile.rect.cols > 1 && tile.rect.rows != tile.buffer->stride()) {
    return Refusal(parameter.name, " = ", tile.ToString(),
                   " has gaps in memory, and a kernel sees an array flat");
  }
  return absl::OkStatus();
}

absl::StatusOr<jit::Window> WindowOf(const Parameter& parameter, const Argument& argument,
                                     int64_t extent) {
  const int64_t size = argument.array.rect.size() * PartsIn(argument.array.type());
  if (!argument.tiling || extent == 0) return jit::Window::Whole(size);
  Tiling tiling = *argument.tiling;
  if (tiling.elements < 0 || tiling.halo < 0) {
    return Refusal(parameter.name, " has a negative halo or count of elements");
  }
  if (tiling.halo > 0 && Writes(*parameter.access)) {
    return Refusal(parameter.name, " is written, so it cannot have a halo");
  }
  if (tiling.elements == 0 ? size % extent != 0 : tiling.elements > size / extent) {
    return Refusal(parameter.name, " is accessed by tile, and its ", size,
                   " elements do not divide among the ", extent, " values of the last index");
  }
  if (tiling.elements == 0) tiling.elements = size / extent;
  const int64_t halo = std::min(tiling.halo, size / tiling.elements + 1);
  return jit::Window{size, tiling.elements, halo * tiling.elements};
}

absl::Status CheckReduction(const jit::Signature& kernel, const Loop& loop) {
  const bool reduces = loop.reduction != jit::Reduction::kNone;
  if (reduces != kernel.result.has_value()) {
    return Refusal(reduces ? "it returns nothing to reduce"
                           : "it returns a value, so it is a reduction");
  }
  if (!reduces) return absl::OkStatus();
  const bool widens = kernel.result == ElementType::kI32 && loop.result.type() == ElementType::kI64;
  if (loop.result.rect.size() != 1 || (loop.result.type() != kernel.result && !widens)) {
    return Refusal("its result is one ", jit::DialectName(*kernel.result), ", unlike ",
                   loop.result.ToString(), " of ", jit::DialectName(loop.result.type()));
  }
  return absl::OkStatus();
}

// An OUT array keeps what is not written, so its old values are needed unless all of it is proved
// to be. Nothing is known of a native variant.
absl::Status SettleWrites(const LoopKernel& kernel, scheduler::Call& call) {
  const std::vector<Parameter>& parameters = kernel.signature().parameters;
  const jit::Proof proof = kernel.Prove(LoopScalars(call.scalars).values());
  if (proof.race) {
    return Refusal("at line ", proof.race->line,
                   ", iterations that run at once read and write one element of ",
                   parameters[proof.race->array].name,
                   "; write to another array, or use atomic_add or a reduction");
  }
  scheduler::Operand* array = call.operands.data();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].access) continue;
    const bool is_overwritten = proof.overwritten[i] && kernel.code().native.empty();
    if (Writes(array->access) && !is_overwritten) array->access = scheduler::Access::kReadWrite;
    ++array;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status BindLoop(const LoopKernel& kernel, const Loop& loop, scheduler::Call& call) {
  const jit::Signature& signature = kernel.signature();
  call.kernel = kernel.loop();
  HETD_RETURN_IF_ERROR(CheckReduction(signature, loop));
  HETD_ASSIGN_OR_RETURN(const jit::Box box, BoxOf(signature, loop.range));
  if (loop.arguments.size() != signature.parameters.size()) {
    const auto name = [](std::string* out, const Parameter& parameter) { *out += parameter.name; };
    return Refusal("it takes ", signature.parameters.size(), " arguments (",
                   absl::StrJoin(signature.parameters, ", ", name), "), not ",
                   loop.arguments.size());
  }

  LoopScalars::Begin(loop.reduction, box, call);
  std::vector<const char*> names;
  for (size_t i = 0; i < loop.arguments.size(); ++i) {
    const Parameter& parameter = signature.parameters[i];
    const Argument& argument = loop.arguments[i];
    if (!parameter.access) {
      HETD_RETURN_IF_ERROR(CheckValue(parameter, argument));
      LoopScalars::Append({*argument.value}, call);
      continue;
    }
    HETD_RETURN_IF_ERROR(CheckArray(parameter, argument));
    HETD_ASSIGN_OR_RETURN(const jit::Window window,
                          WindowOf(parameter, argument, loop.range.back()));
    LoopScalars::Append({.window = window}, call);
    call.operands.push_back({{argument.array.buffer, argument.array.rect}, *parameter.access});
    names.push_back(parameter.name.c_str());
  }
  if (signature.result) {
    call.operands.push_back({loop.result, scheduler::Access::kWrite});
    names.push_back("the result");
  }
  HETD_RETURN_IF_ERROR(
      scheduler::CheckOverlap(call, [&](size_t operand) { return names[operand]; }));
  return SettleWrites(kernel, call);
}

}  // namespace hetd::user
