// A node that exists only as figures.
#pragma once

#include <string>
#include <vector>

#include "scheduler/device/device.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::simulator {

struct Node {
  // On the way between the host's memory and each of `devices`, which share it.
  struct HostLink {
    double bytes_per_second;
    scheduler::DeviceSet devices;
    bool is_duplex = true;  // Each direction has the whole rate.
  };
  // Its devices copy to one another directly, each through one port in each direction.
  struct Fabric {
    double port_bytes_per_second;
    scheduler::DeviceSet devices;
  };

  std::string name;
  std::vector<scheduler::DeviceInfo> devices;
  // A task takes as long as a cost model with this knowledge predicts. A copy goes no faster than
  // its device's rates say, nor than its share of any link on its way.
  scheduler::ModelData knowledge;
  std::vector<HostLink> host_links;
  std::vector<Fabric> fabrics;
};

}  // namespace hetd::simulator
