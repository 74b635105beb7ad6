// Keeps the place of a device that the daemon lists and that has since gone, so that a job can
// start on the others. Leases count devices by their places.
#pragma once

#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "hetd/v1/hetd.pb.h"
#include "scheduler/device/device.h"

namespace hetd::executor {

class AbsentDevice final : public scheduler::Device {
 public:
  AbsentDevice(const v1::Device& listed, const std::string& reason)
      : lost_(absl::AbortedError(
            absl::StrCat(listed.name(), " was missing when this job opened: ", reason))) {
    info_.name = listed.name();
    info_.backend = listed.backend();
    info_.model = listed.model();
    info_.memory_bytes = static_cast<int64_t>(listed.memory_bytes());
    info_.workers = static_cast<int>(listed.workers());
  }

  const scheduler::DeviceInfo& info() const override { return info_; }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t) override { return lost_; }
  absl::StatusOr<std::unique_ptr<scheduler::Queue>> CreateQueue() override { return lost_; }
  absl::StatusOr<scheduler::Program*> Load(absl::string_view, absl::string_view) override {
    return lost_;
  }

 private:
  scheduler::DeviceInfo info_;
  const absl::Status lost_;
};

}  // namespace hetd::executor
