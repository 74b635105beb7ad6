#include "kernels/backends/level_zero/queue.h"

#include <algorithm>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/level_zero/program.h"

namespace hetd::level_zero {
namespace {

using scheduler::DeviceRegion;
using scheduler::Extent;
using scheduler::HostRegion;

// A smaller copy stays on the list that is at work, and saves two events.
constexpr int64_t kMinForCopyEngine = 64 << 10;

std::byte* AddressOf(DeviceRegion region) {
  return static_cast<std::byte*>(region.memory->native()) + region.offset;
}

void* ValueOf(scheduler::Memory* memory) { return memory->native(); }
auto ValueOf(auto number) { return number; }

bool Fits(const std::array<int64_t, 3>& counts) {
  return std::ranges::all_of(counts,
                             [](int64_t count) { return count > 0 && count <= UINT32_MAX; });
}

}  // namespace

absl::Status Queue::Upload(HostRegion from, DeviceRegion to, Extent extent) {
  return Transfer({from.data, from.pitch, AddressOf(to), to.pitch, extent}, from);
}

absl::Status Queue::Download(DeviceRegion from, HostRegion to, Extent extent) {
  return Transfer({AddressOf(from), from.pitch, to.data, to.pitch, extent}, to);
}

// Within the device, the compute units have more bandwidth than a copy engine.
absl::Status Queue::Copy(DeviceRegion from, DeviceRegion to, Extent extent) {
  return Append(compute_.get(), {AddressOf(from), from.pitch, AddressOf(to), to.pitch, extent},
                /*regions=*/true);
}

absl::Status Queue::CopyFromPeer(scheduler::Device&, DeviceRegion from, DeviceRegion to,
                                 Extent extent) {
  return Append(copy_ != nullptr ? copy_.get() : compute_.get(),
                {AddressOf(from), from.pitch, AddressOf(to), to.pitch, extent}, /*regions=*/true);
}

absl::Status Queue::Launch(scheduler::Program& program, absl::string_view entry,
                           const scheduler::LaunchShape& shape,
                           absl::Span<const scheduler::LaunchArgument> arguments) {
  HETD_ASSIGN_OR_RETURN(const Kernel* const kernel,
                        KernelFor(static_cast<Program&>(program).handle(), entry));
  // The driver would run it with the arguments of the launch before.
  if (arguments.size() != kernel->parameters) {
    return absl::InvalidArgumentError(
        absl::StrCat(entry, " takes ", kernel->parameters, " arguments, not ", arguments.size()));
  }
  if (!Fits(shape.groups) || !Fits(shape.group_size)) {
    return absl::InvalidArgumentError(absl::StrCat(entry, " has an empty or too large a grid"));
  }
  ze_kernel_handle_t handle = kernel->handle.get();
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    const auto set = [&](auto argument) {
      const auto value = ValueOf(argument);
      return api_.zeKernelSetArgumentValue(handle, i, sizeof value, &value);
    };
    if (const ze_result_t code = std::visit(set, arguments[i]); code != ZE_RESULT_SUCCESS) {
      return ToStatus(code, absl::StrCat("argument ", i + 1, " of ", entry));
    }
  }
  const auto& size = shape.group_size;
  HETD_RETURN_IF_ERROR(
      ToStatus(api_.zeKernelSetGroupSize(handle, size[0], size[1], size[2]), entry));
  const ze_group_count_t groups = {static_cast<uint32_t>(shape.groups[0]),
                                   static_cast<uint32_t>(shape.groups[1]),
                                   static_cast<uint32_t>(shape.groups[2])};
  HETD_RETURN_IF_ERROR(Begin(compute_.get()));
  return ToStatus(
      api_.zeCommandListAppendLaunchKernel(compute_.get(), handle, &groups, nullptr, 0, nullptr),
      entry);
}

absl::Status Queue::Await(scheduler::Event& event) {
  HETD_RETURN_IF_ERROR(Begin(compute_.get()));
  ze_event_handle_t handle = static_cast<Event&>(event).handle();
  return HETD_ZE_CALL(api_, zeCommandListAppendWaitOnEvents, compute_.get(), 1, &handle);
}

absl::StatusOr<std::shared_ptr<scheduler::Event>> Queue::Record() {
  if (last_ == nullptr) last_ = compute_.get();
  return Signal();
}

absl::Status Queue::Finish() {
  if (last_ == nullptr) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Event> end, Signal());
  HETD_RETURN_IF_ERROR(end->Wait());
  in_use_.clear();
  last_ = nullptr;
  ends_in_event_ = false;
  return absl::OkStatus();
}

void* Queue::native() { return Begin(compute_.get()).ok() ? compute_.get() : nullptr; }

absl::Status Queue::Begin(ze_command_list_handle_t list) {
  if (last_ != nullptr && last_ != list) {
    HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Event> handover, Signal());
    ze_event_handle_t event = handover->handle();
    HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api_, zeCommandListAppendWaitOnEvents, list, 1, &event));
  } else if (last_ != nullptr && !ends_in_event_) {
    HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api_, zeCommandListAppendBarrier, list, nullptr, 0, nullptr));
  }
  last_ = list;
  ends_in_event_ = false;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Event>> Queue::Signal() {
  if (ends_in_event_) return in_use_.back();
  // The other list may still be waiting for an event that is signalled, but not once the next is.
  while (in_use_.size() > 1 && in_use_[1]->Poll().value_or(false)) in_use_.pop_front();

  HETD_ASSIGN_OR_RETURN(std::shared_ptr<Event> event, events_.Take());
  HETD_RETURN_IF_ERROR(
      HETD_ZE_CALL(api_, zeCommandListAppendBarrier, last_, event->handle(), 0, nullptr));
  ends_in_event_ = true;
  return in_use_.emplace_back(std::move(event));
}

absl::Status Queue::Transfer(const StridedCopy& copy, HostRegion host) {
  const auto [column_bytes, columns] = copy.extent;
  ze_command_list_handle_t list = last_ != nullptr ? last_ : compute_.get();
  if (copy_ != nullptr && column_bytes * columns >= kMinForCopyEngine) list = copy_.get();
  // For a region of pageable memory, Intel's driver pins width × height bytes, whatever the pitch.
  const bool regions = columns == 1 || host.pitch == column_bytes ||
                       driver_.Knows(host.data, (columns - 1) * host.pitch + column_bytes);
  return Append(list, copy, regions);
}

absl::Status Queue::Append(ze_command_list_handle_t list, const StridedCopy& copy, bool regions) {
  HETD_RETURN_IF_ERROR(Begin(list));
  return ForEachPiece(copy, regions, [&](const StridedCopy& piece) {
    const auto [column_bytes, columns] = piece.extent;
    if (columns == 1) {
      return HETD_ZE_CALL(api_, zeCommandListAppendMemoryCopy, list, piece.to, piece.from,
                          column_bytes, nullptr, 0, nullptr);
    }
    const ze_copy_region_t region = {.width = static_cast<uint32_t>(column_bytes),
                                     .height = static_cast<uint32_t>(columns),
                                     .depth = 1};
    return HETD_ZE_CALL(api_, zeCommandListAppendMemoryCopyRegion, list, piece.to, &region,
                        piece.to_pitch, piece.to_pitch * columns, piece.from, &region,
                        piece.from_pitch, piece.from_pitch * columns, nullptr, 0, nullptr);
  });
}

absl::StatusOr<const Queue::Kernel*> Queue::KernelFor(ze_module_handle_t module,
                                                      absl::string_view entry) {
  auto& made = kernels_[module];
  if (const auto found = made.find(entry); found != made.end()) return &found->second;

  const std::string name(entry);
  const ze_kernel_desc_t description = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC,
                                        .pKernelName = name.c_str()};
  ze_kernel_handle_t handle = nullptr;
  HETD_RETURN_IF_ERROR(
      ToStatus(api_.zeKernelCreate(module, &description, &handle), "looking up " + name));
  Owned<ze_kernel_handle_t> owned(handle, api_.zeKernelDestroy);
  ze_kernel_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
  HETD_RETURN_IF_ERROR(HETD_ZE_CALL(api_, zeKernelGetProperties, handle, &properties));
  // An attachment may span several of the driver's allocations, and an argument names only one.
  if (driver_.can_map()) {
    HETD_RETURN_IF_ERROR(
        HETD_ZE_CALL(api_, zeKernelSetIndirectAccess, handle, ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST));
  }
  return &made.emplace(name, Kernel{std::move(owned), properties.numKernelArgs}).first->second;
}

}  // namespace hetd::level_zero
