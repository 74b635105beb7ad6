#include "scheduler/operation/kernel.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"

namespace hetd::scheduler {
namespace {

template <typename Parameter>
absl::Status WrongCount(const char* what, const std::vector<Parameter>& wanted, size_t given) {
  const auto name = [](std::string* out, const Parameter& parameter) { *out += parameter.name; };
  return absl::InvalidArgumentError(absl::StrCat("it takes ", wanted.size(), " ", what, " (",
                                                 absl::StrJoin(wanted, ", ", name), "), not ",
                                                 given));
}

bool IsLeftOut(const Operand& operand) { return operand.tile.buffer == nullptr; }

// Gives each operand its declared access. Those that are left out at the end are dropped, so that
// a task, of which only the last tile can be optional, has none without a buffer.
absl::Status BindTiles(Call& call) {
  const auto& wanted = call.kernel->tiles;
  const size_t given = call.operands.size();
  if (given > wanted.size()) return WrongCount("tiles", wanted, given);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (i < given) {
      call.operands[i].access = wanted[i].access;
    } else if (!wanted[i].is_optional) {
      return WrongCount("tiles", wanted, given);
    }
  }
  while (!call.operands.empty() && IsLeftOut(call.operands.back())) call.operands.pop_back();
  return absl::OkStatus();
}

absl::Status BindScalars(Call& call) {
  const auto& wanted = call.kernel->scalars;
  const size_t given = call.scalars.size();
  if (given > wanted.size()) return WrongCount("scalars", wanted, given);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Kernel::ScalarParameter& parameter = wanted[i];
    if (i >= given) {
      if (!parameter.fallback) return WrongCount("scalars", wanted, given);
      call.scalars.push_back(*parameter.fallback);
    } else if (parameter.is_integer && !call.scalars[i].is_integer()) {
      return absl::InvalidArgumentError(absl::StrCat(parameter.name, " must be an integer"));
    }
  }
  return absl::OkStatus();
}

// Only the built-in kernels take complex numbers and conjugates, and they write no conjugate.
absl::Status CheckComplex(const Call& call) {
  const bool is_built_in = !call.kernel->takes_any_tiles;
  bool has_complex_tile = false;
  for (const Operand& operand : call.operands) {
    if (IsLeftOut(operand)) continue;
    has_complex_tile |= IsComplex(operand.tile.type());
    if (operand.tile.conjugated && (!is_built_in || Writes(operand.access))) {
      return absl::InvalidArgumentError(
          absl::StrCat(operand.tile.ToString(),
                       " is conjugated, which only a tile that a built-in kernel reads may be"));
    }
  }
  for (const Scalar& scalar : call.scalars) {
    if (scalar.imag() != 0 && !(is_built_in && has_complex_tile)) {
      return absl::InvalidArgumentError("it takes real scalars, and was given a complex one");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOverlap(const Call& call, absl::FunctionRef<std::string(size_t)> name_of) {
  for (size_t i = 0; i < call.operands.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (IsLeftOut(call.operands[i]) || !Conflict(call.operands[i], call.operands[j])) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(name_of(j), " = ", call.tile(j).ToString(), " overlaps ", name_of(i), " = ",
                       call.tile(i).ToString(), ", and one is written"));
    }
  }
  return absl::OkStatus();
}

absl::Status Bind(Call& call) {
  const Kernel& kernel = *call.kernel;
  if (!kernel.takes_any_scalars) HETD_RETURN_IF_ERROR(BindScalars(call));
  if (kernel.takes_any_tiles) {
    HETD_RETURN_IF_ERROR(CheckComplex(call));
    return kernel.check != nullptr ? kernel.check(call) : absl::OkStatus();
  }

  HETD_RETURN_IF_ERROR(BindTiles(call));
  HETD_RETURN_IF_ERROR(CheckComplex(call));
  if (kernel.check != nullptr) HETD_RETURN_IF_ERROR(kernel.check(call));
  return CheckOverlap(call, [&](size_t i) { return kernel.tiles[i].name; });
}

Kernel::Function VariantFor(const Kernel& kernel, const DeviceInfo& device) {
  Kernel::Function portable = nullptr;
  for (const Kernel::Variant& variant : kernel.variants) {
    if (variant.backend == device.backend) return variant.run;
    if (variant.backend == Kernel::kPortable && !device.is_host) portable = variant.run;
  }
  return portable;
}

}  // namespace hetd::scheduler
