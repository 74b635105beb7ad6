#include "kernels/backends/cpu/topology.h"

#include <hwloc.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::cpu {
namespace {

absl::StatusOr<std::shared_ptr<hwloc_topology>> EmptyTopology() {
  // hwloc's plug-ins would load every GPU driver on the node.
  setenv("HWLOC_PLUGINS_PATH", "", /*replace=*/1);
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) return absl::ErrnoToStatus(errno, "cannot start hwloc");
  return std::shared_ptr<hwloc_topology>(raw, hwloc_topology_destroy);
}

}  // namespace

absl::StatusOr<Topology> Topology::Load() {
  if (const char* description = std::getenv("HWLOC_SYNTHETIC");
      description != nullptr && *description != '\0') {
    return MadeUp(description);
  }
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<hwloc_topology> topology, EmptyTopology());
  const auto flags = HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                     HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING |
                     HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
  if (hwloc_topology_set_flags(topology.get(), flags) != 0 ||
      hwloc_topology_load(topology.get()) != 0) {
    return absl::ErrnoToStatus(errno, "hwloc cannot read the machine's topology");
  }
  return Topology(std::move(topology));
}

// hwloc takes it for another system's, and so its calls to bind do nothing.
absl::StatusOr<Topology> Topology::MadeUp(const std::string& description) {
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<hwloc_topology> topology, EmptyTopology());
  if (hwloc_topology_set_synthetic(topology.get(), description.c_str()) != 0 ||
      hwloc_topology_load(topology.get()) != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("hwloc cannot make a topology of HWLOC_SYNTHETIC=\"", description, "\""));
  }
  return Topology(std::move(topology));
}

Topology::Topology(std::shared_ptr<hwloc_topology> topology)
    : topology_(std::move(topology)),
      core_depth_(hwloc_get_type_or_below_depth(topology_.get(), HWLOC_OBJ_CORE)) {}

int Topology::cores() const {
  return static_cast<int>(hwloc_get_nbobjs_by_depth(topology_.get(), core_depth_));
}

int64_t Topology::memory_bytes() const {
  return static_cast<int64_t>(hwloc_get_root_obj(topology_.get())->total_memory);
}

std::string Topology::model() const {
  for (hwloc_obj_t object = hwloc_get_obj_by_depth(topology_.get(), core_depth_, 0);
       object != nullptr; object = object->parent) {
    if (const char* model = hwloc_obj_get_info_by_name(object, "CPUModel")) {
      return std::string(absl::StripAsciiWhitespace(model));
    }
  }
  return hwloc_topology_is_thissystem(topology_.get()) ? "CPU" : "made-up CPU";
}

std::vector<int> Topology::Nodes() const {
  std::vector<int> nodes(cores());
  for (int core = 0; core < cores(); ++core) {
    const hwloc_obj* object = hwloc_get_obj_by_depth(topology_.get(), core_depth_, core);
    nodes[core] = hwloc_bitmap_first(object->nodeset);
  }
  return nodes;
}

std::vector<int> Topology::Caches() const {
  std::vector<int> caches(cores());
  const hwloc_obj* previous = nullptr;
  for (int core = 0, number = -1; core < cores(); ++core) {
    const hwloc_obj* largest = nullptr;
    for (const hwloc_obj* object = hwloc_get_obj_by_depth(topology_.get(), core_depth_, core);
         object != nullptr; object = object->parent) {
      if (hwloc_obj_type_is_dcache(object->type)) largest = object;
    }
    if (std::exchange(previous, largest) != largest || core == 0) ++number;
    caches[core] = number;
  }
  return caches;
}

void Topology::BindNear(const std::string& pci_address) const {
  std::string list;
  std::ifstream("/sys/bus/pci/devices/" + pci_address + "/local_cpulist") >> list;
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> near(hwloc_bitmap_alloc(),
                                                                       hwloc_bitmap_free);
  if (list.empty() || hwloc_bitmap_list_sscanf(near.get(), list.c_str()) != 0) return;
  hwloc_bitmap_and(near.get(), near.get(), hwloc_get_root_obj(topology_.get())->cpuset);
  hwloc_set_cpubind(topology_.get(), near.get(), HWLOC_CPUBIND_THREAD);
}

void Topology::BindToCore(int core) const {
  const hwloc_obj* object = hwloc_get_obj_by_depth(topology_.get(), core_depth_, core);
  hwloc_set_cpubind(topology_.get(), object->cpuset, HWLOC_CPUBIND_THREAD);
}

}  // namespace hetd::cpu
