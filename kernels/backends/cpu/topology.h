// The cores that this process may use, from hwloc.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

struct hwloc_topology;

namespace hetd::cpu {

class Topology {
 public:
  // Keeps within the process's cpuset and affinity mask. It sets the environment for hwloc, so call
  // it while there is one thread. If HWLOC_SYNTHETIC is set, it is MadeUp from that.
  static absl::StatusOr<Topology> Load();
  // For tests: a machine in hwloc's synthetic form, such as "package:2 numa:2 l3:3 core:8 pu:2".
  // It pins no thread.
  static absl::StatusOr<Topology> MadeUp(const std::string& description);

  // Physical cores: a second thread on a core that runs BLAS only competes for its FMA units.
  // Neighbouring numbers share caches.
  int cores() const;
  int64_t memory_bytes() const;
  std::string model() const;

  // For each core, the number of the NUMA node that is nearest.
  std::vector<int> Nodes() const;
  // For each core, a number for the largest cache above it.
  std::vector<int> Caches() const;

  // These pin the calling thread. A refusal costs only speed, and is ignored.
  void BindToCore(int core) const;
  // To the cores on the same side as a PCI device, if Linux knows them.
  void BindNear(const std::string& pci_address) const;

 private:
  explicit Topology(std::shared_ptr<hwloc_topology> topology);

  std::shared_ptr<hwloc_topology> topology_;
  int core_depth_;
};

}  // namespace hetd::cpu
