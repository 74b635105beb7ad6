#include "kernels/catalog.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/dense/algorithms.h"
#include "kernels/dense/tile_kernels.h"
#include "kernels/fem/algorithms.h"
#include "kernels/lbm/algorithms.h"
#include "kernels/sparse/algorithms.h"
#include "kernels/tune.h"

namespace hetd::kernels {
namespace {

using scheduler::Kernel;

// It sets no element, so what it claims to write must keep its value wherever it runs.
absl::Status KeepWritten(scheduler::Call& call) {
  for (scheduler::Operand& operand : call.operands) {
    if (Writes(operand.access)) operand.access = scheduler::Access::kReadWrite;
  }
  return absl::OkStatus();
}

// "noop" computes nothing. Its tiles are ordered and moved as for any task.
std::vector<const Kernel*> ControlKernels() {
  constexpr auto kNothing = [](const scheduler::Launch&) { return absl::OkStatus(); };
  static const auto* const kNoop =
      new Kernel{.name = "noop",
                 .takes_any_tiles = true,
                 .check = KeepWritten,
                 .flops = [](const scheduler::Call&) { return 0.0; },
                 .variants = {{cpu::kBackendName, kNothing}, {Kernel::kPortable, kNothing}}};
  return {kNoop};
}

}  // namespace

Catalog::Catalog() {
  for (const auto family : {ControlKernels, dense::TileKernels, dense::Algorithms, fem::Algorithms,
                            lbm::Algorithms, sparse::Algorithms, TuningKernels}) {
    for (const Kernel* kernel : family()) kernels_.emplace(kernel->name, kernel);
  }
}

const Kernel* Catalog::Find(absl::string_view name) const {
  const auto entry = kernels_.find(name);
  return entry == kernels_.end() ? nullptr : entry->second;
}

std::string Catalog::Names() const {
  return absl::StrJoin(kernels_, ", ",
                       [](std::string* out, const auto& entry) { *out += entry.first; });
}

}  // namespace hetd::kernels
