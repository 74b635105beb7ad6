// Kernels matched with a runtime's devices.
#pragma once

#include <vector>

#include "absl/container/node_hash_map.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::scheduler {

struct KernelBinding {
  std::vector<Kernel::Function> variants;  // By device.
  DeviceSet devices = 0;                   // Those that have one.
  DeviceSet with_f64 = 0;                  // Of those.
  CostModel::Costs* costs = nullptr;
};

// One thread at a time uses it.
class Bindings {
 public:
  explicit Bindings(CostModel& model) : model_(model) {}

  // Valid for as long as this is.
  const KernelBinding* Of(const Kernel& kernel) {
    const auto [entry, is_new] = bindings_.try_emplace(&kernel);
    KernelBinding& binding = entry->second;
    if (!is_new) return &binding;
    for (const int device : Each(model_.all())) {
      const DeviceInfo& info = model_.info(device);
      if (binding.variants.emplace_back(VariantFor(kernel, info)) == nullptr) continue;
      binding.devices |= Only(device);
      if (info.has_f64) binding.with_f64 |= Only(device);
    }
    binding.costs = &model_.Of(kernel);
    return &binding;
  }

 private:
  CostModel& model_;
  absl::node_hash_map<const Kernel*, KernelBinding> bindings_;
};

}  // namespace hetd::scheduler
