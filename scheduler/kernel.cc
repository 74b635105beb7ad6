#include "scheduler/kernel.h"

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

// On the host the two would alias, and on a device they might not.
absl::Status CheckOverlap(const Call& call) {
  const auto& parameters = call.kernel->tiles;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (!Conflict(call.operands[i], call.operands[j])) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(parameters[j].name, " = ", call.tile(j).ToString(), " overlaps ",
                       parameters[i].name, " = ", call.tile(i).ToString(), ", and one is written"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Bind(Call& call) {
  const Kernel& kernel = *call.kernel;
  HETD_RETURN_IF_ERROR(BindScalars(call));
  if (kernel.takes_any_tiles)
    return kernel.check != nullptr ? kernel.check(call) : absl::OkStatus();

  if (call.operands.size() != kernel.tiles.size()) {
    return WrongCount("tiles", kernel.tiles, call.operands.size());
  }
  for (size_t i = 0; i < kernel.tiles.size(); ++i) call.operands[i].access = kernel.tiles[i].access;
  if (kernel.check != nullptr) HETD_RETURN_IF_ERROR(kernel.check(call));
  return CheckOverlap(call);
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
