#include "kernels/declared/adapter.h"

#include <utility>

#include "kernels/backends/cpu/backend.h"

namespace hetd::declared {

using scheduler::Kernel;

const Kernel& Direct::Define(Kernel declared) { return *new Kernel(std::move(declared)); }

std::vector<Kernel::Variant> OnHost(Kernel::Function run) { return {{cpu::kBackendName, run}}; }

std::vector<Kernel::Variant> OnEveryDevice(Kernel::Function run) {
  return {{cpu::kBackendName, run}, {Kernel::kPortable, run}};
}

}  // namespace hetd::declared
