#include "kernels/user/loop_kernel.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "kernels/backends/cpu/backend.h"

namespace hetd::user {

using scheduler::Kernel;

namespace {

// Only the proportion to the range matters once a task has been timed.
void GuessFlops(const scheduler::Call& piece, scheduler::Work& work) {
  constexpr double kForEachIteration = 16;
  work.flops = kForEachIteration * static_cast<double>(LoopScalars(piece.scalars).box().size());
}

DeviceProgram Generate(const jit::Source::Kernel& parsed, jit::Checks checks) {
  return DeviceProgram::Of(jit::DeviceCode(parsed, checks), jit::EntryName(parsed.signature), {});
}

}  // namespace

DeviceProgram DeviceProgram::Of(std::string code, std::string entry,
                                std::array<int64_t, 3> group_size) {
  return {Digest(code), std::move(code), std::move(entry), group_size};
}

LoopKernel::LoopKernel(std::shared_ptr<const jit::Source> source, const jit::Source::Kernel& parsed,
                       Code code)
    : source_(std::move(source)),
      parsed_(parsed),
      code_(std::move(code)),
      prover_(parsed.signature, parsed.pattern),
      proved_(Generate(parsed, jit::Checks::kUnforeseen)),
      checked_(Generate(parsed, jit::Checks::kAll)),
      loop_{{.name = signature().name, .expand = ExpandLoop}, this},
      piece_{{.name = signature().name,
              .needs_f64 = parsed.checked.needs_f64,
              .is_watched = true,
              .is_safe_on_any_data = code_.native.empty() && parsed.pattern.has_only_counted_loops,
              .uses_team = true,
              .version = proved_.key,
              .refine = GuessFlops,
              .variants = {{Kernel::kPortable, RunPieceOnDevice}}},
             this},
      finish_{
          {.name = signature().name + ".finish",
           .needs_f64 = parsed.checked.needs_f64,
           .variants = {{Kernel::kPortable, FinishOnDevice}, {cpu::kBackendName, FinishOnHost}}},
          this} {
  if (code_.host != nullptr) piece_.variants.push_back({cpu::kBackendName, RunPieceOnHost});
}

absl::Status LoopKernel::Explain(const jit::Fault& fault,
                                 absl::Span<const jit::Window> windows) const {
  if (fault.kind == jit::Fault::Kind::kNone) return absl::OkStatus();
  const std::string kernel = absl::StrCat("kernel ", signature().name, ": ");
  if (fault.kind == jit::Fault::Kind::kOverflow) {
    return absl::FailedPreconditionError(
        kernel +
        "the sum overflows its result; an int's sum may go to a long, and a double holds more");
  }
  if (fault.kind == jit::Fault::Kind::kUnrepeated) {
    return absl::FailedPreconditionError(
        kernel +
        "an index was outside its array, and was inside when the iteration ran again; "
        "it depends on rounding or an overflow, or an array changed during the run");
  }
  const std::string place = absl::StrCat(source_->name(), ":", fault.line, ": ", kernel);
  const std::vector<std::string>& arrays = parsed_.checked.arrays;
  if ((fault.first == 0 && fault.end == 0) || fault.array < 0 ||
      fault.array >= std::ssize(arrays)) {
    return absl::FailedPreconditionError(
        absl::StrCat(place, "index ", fault.index, " is used with a pointer to no array"));
  }
  const std::string& array = arrays[fault.array];
  if (fault.kind == jit::Fault::Kind::kAtomicOverflow) {
    return absl::FailedPreconditionError(
        absl::StrCat(place, "the sum in ", array, "[", fault.index,
                     "] overflows; an array of a wider type holds more"));
  }
  const std::string element = absl::StrCat(place, array, "[", fault.index, "] is outside ");
  const bool is_by_tile = fault.array < std::ssize(windows) && !windows[fault.array].is_whole();
  const int64_t size = is_by_tile ? windows[fault.array].size : fault.end - fault.first;
  if (is_by_tile && fault.index >= 0 && fault.index < size) {
    return absl::FailedPreconditionError(absl::StrCat(
        element, "its tile: ByTile promises that this iteration touches only elements ",
        fault.first, " to ", fault.end - 1, " of ", array));
  }
  return absl::FailedPreconditionError(absl::StrCat(element, "the array ", array, ", which has ",
                                                    size, size == 1 ? " element" : " elements"));
}

}  // namespace hetd::user
