#include "server/sandbox/baseline.h"

#include <iterator>

namespace hetd::sandbox {
namespace {

constexpr const char* kReadable[] = {
    // Libraries, and the programs that compile and link kernels.
    "/bin",
    "/lib",
    "/lib64",
    "/usr",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/localtime",
    "/etc/OpenCL",
    // The machine and this process's share of it, as hwloc, BLAS libraries and PoCL read them.
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys/vm",
    "/sys/bus/cpu",
    "/sys/bus/node",
    "/sys/devices/cpu_atom",
    "/sys/devices/cpu_core",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
    // Resolved when the sandbox closes, so they name this process and its program, from which a
    // sanitizer reads symbols. Children have no /proc/self.
    "/proc/self",
    "/proc/self/exe",
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
};

}  // namespace

Policy WithBaseline(Policy policy) {
  policy.readable.insert(policy.readable.end(), std::begin(kReadable), std::end(kReadable));
  policy.writable.emplace_back("/dev/null");
  return policy;
}

}  // namespace hetd::sandbox
