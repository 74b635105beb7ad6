#include "server/executor/gpu_users.h"

#include <chrono>
#include <iostream>
#include <set>
#include <thread>

#include "base/status_macros.h"
#include "hetd/internal/executor.pb.h"
#include "kernels/backends/gpu/cuda.h"
#include "kernels/backends/gpu/nvml.h"
#include "server/link/channel.h"

namespace hetd::executor {

absl::Status ReportGpuUsers(const v1::Inventory& inventory, int socket) {
  HETD_ASSIGN_OR_RETURN(const gpu::Nvml nvml, gpu::Nvml::Open());
  HETD_ASSIGN_OR_RETURN(const auto uuids, gpu::CudaUuids());
  internal::FromExecutor message;
  message.mutable_ready();
  HETD_RETURN_IF_ERROR(link::SendMessage(socket, message));
  for (std::set<int> warned_of;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
    auto& by_device = *message.mutable_gpu_users()->mutable_by_device();
    by_device.clear();
    for (int i = 0; i < inventory.devices_size(); ++i) {
      const v1::Device& device = inventory.devices(i);
      const auto uuid = uuids.find(device.name());
      if (uuid == uuids.end()) continue;
      if (const auto pids = nvml.ProcessesOn(uuid->second); pids.ok()) {
        by_device[i].mutable_pids()->Assign(pids->begin(), pids->end());
      } else if (warned_of.insert(i).second) {
        std::cerr << "hetd-executor: cannot tell who uses " << device.name() << ": "
                  << pids.status().message() << '\n';
      }
    }
    HETD_RETURN_IF_ERROR(link::SendMessage(socket, message));
  }
}

}  // namespace hetd::executor
