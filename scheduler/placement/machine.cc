#include "scheduler/placement/machine.h"

#include <limits>

#include "scheduler/memory/coherence.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::scheduler {

Machine Machine::With(DeviceSet chosen) const {
  Machine narrowed = *this;
  narrowed.usable = usable & chosen & model->all();
  const int host = model->host();
  const bool has_host = host != kNoDevice && Has(narrowed.usable, host);
  narrowed.cores = has_host ? model->info(host).workers : 0;
  narrowed.accelerators = has_host && predicts
                              ? std::popcount(narrowed.usable & model->accelerators())
                              : std::popcount(narrowed.usable) - (has_host ? 1 : 0);
  return narrowed;
}

int64_t Machine::RoomOn(int device) const {
  return device == model->host() ? std::numeric_limits<int64_t>::max() / 2
                                 : coherence->capacity(device);
}

}  // namespace hetd::scheduler
