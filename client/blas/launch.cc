#include "client/blas/launch.h"

#include <sched.h>

#include <climits>
#include <cstdlib>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "hetd/node.h"

namespace hetd::blas {

int PowerOf(const Inventory& node) {
  int cores = 0;
  for (const DeviceInfo& device : node.devices) {
    if (device.backend == "cpu") {
      cores += device.workers;
    } else if (!device.shares_cores && device.has_f64) {
      return INT_MAX;
    }
  }
  return cores;
}

void PrepareEnvironment(const Inventory* node) {
  if (node != nullptr) {
    setenv(kPowerVariable, absl::StrCat(PowerOf(*node)).c_str(), /*replace=*/1);
  } else {
    unsetenv(kPowerVariable);
  }
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  std::string bytes(reinterpret_cast<const char*>(&cores), sizeof cores);
  bytes.erase(bytes.find_last_not_of('\0') + 1);
  setenv(kCoresVariable, absl::BytesToHexString(bytes).c_str(), /*replace=*/1);
  // After a call, OpenBLAS's threads spin for 2^28 cycles on the cores that hetd needs for the
  // next. A few milliseconds still carry them from one call of a loop to another.
  setenv("OPENBLAS_THREAD_TIMEOUT", "24", /*replace=*/0);
}

bool AdoptCoresOfLaunch() {
  const char* const text = std::getenv(kCoresVariable);
  if (text == nullptr) return false;
  cpu_set_t cores{};
  absl::HexStringToBytes(text).copy(reinterpret_cast<char*>(&cores), sizeof cores);
  sched_setaffinity(0, sizeof cores, &cores);
  return true;
}

}  // namespace hetd::blas
