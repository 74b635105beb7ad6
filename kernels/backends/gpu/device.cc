#include "kernels/backends/gpu/device.h"

#include <utility>

#include "base/status_macros.h"
#include "kernels/backends/gpu/queue.h"

namespace hetd::gpu {

Device::Device(std::shared_ptr<Platform> platform, Context& context, scheduler::DeviceInfo info,
               std::string target)
    : platform_(std::move(platform)),
      context_(context),
      info_(std::move(info)),
      target_(std::move(target)),
      pool_(context, info_.memory_bytes) {}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> Device::Attach(std::byte* data, int64_t bytes) {
  HETD_ASSIGN_OR_RETURN(auto memory, platform_->pins.Attach(context_, data, bytes));
  if (info_.memory_mode == scheduler::MemoryMode::kInPlace && memory->native() == nullptr) {
    return absl::UnimplementedError("the range overlaps others that the device maps apart");
  }
  return memory;
}

absl::StatusOr<std::unique_ptr<scheduler::Queue>> Device::CreateQueue() {
  HETD_ASSIGN_OR_RETURN(auto stream, Stream::Create(context_, Stream::Priority::kUrgent));
  return std::make_unique<Queue>(context_, platform_->pins, *platform_->vendor.libraries, pool_,
                                 std::move(stream));
}

absl::StatusOr<scheduler::Program*> Device::Load(absl::string_view key, absl::string_view source) {
  std::unique_lock all(slots_mutex_);
  Slot& slot = slots_[std::string(key)];
  all.unlock();

  const std::lock_guard lock(slot.mutex);
  HETD_RETURN_IF_ERROR(slot.refusal);
  if (slot.program == nullptr) {
    auto binary = platform_->vendor.compiler.Compile(source, target_, platform_->cache);
    if (absl::IsInvalidArgument(binary.status())) slot.refusal = binary.status();
    HETD_RETURN_IF_ERROR(binary.status());
    HETD_ASSIGN_OR_RETURN(slot.program, Program::Load(context_, *std::move(binary)));
  }
  return slot.program.get();
}

}  // namespace hetd::gpu
