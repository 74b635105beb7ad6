// Immediate command lists and events.
#include <bit>
#include <chrono>
#include <cstring>
#include <functional>
#include <mutex>
#include <set>

#include "base/status_macros.h"
#include "tests/doubles/level_zero/objects.h"

namespace hetd::doubles::ze {
namespace {

struct EventPool : Object {
  EventPool(Object& context, uint32_t count) : Object(&context), size(count) {}

  uint32_t size;
  std::set<uint32_t> taken;
};

struct EventObject : Object {
  using Object::Object;

  std::optional<Event> signal() {
    const std::lock_guard lock(mutex);
    return point;
  }

  // For `late_ms` from when it is first asked.
  bool IsLate() {
    const std::lock_guard lock(mutex);
    const auto now = std::chrono::steady_clock::now();
    if (!due) due = now + std::chrono::milliseconds(Engine().option("late_ms", 0));
    return now < *due;
  }

  std::mutex mutex;
  std::optional<std::chrono::steady_clock::time_point> due;
  std::optional<Event> point;  // Where it is signalled, once a list has been told to.
};

// Commands between two barriers may run in any order. Here they run last first.
struct CommandList : Object {
  CommandList(Object& context, int number, bool can_compute)
      : Object(&context), device(number), computes(can_compute), queue(Engine(), number) {}
  ~CommandList() {
    Require(unordered.empty() || !Engine().health(device).ok(), "a list is destroyed unfinished");
    RequireIdle();
  }

  void Barrier() {
    for (; !unordered.empty(); unordered.pop_back()) {
      // Checked as it runs, so that a stray address loses the device.
      const absl::Status status = unordered.back()();
      if (!status.ok()) queue.Enqueue([status] { return absl::Status(status); });
    }
    last_use = queue.Record();
  }

  int device;
  bool computes;
  Queue queue;
  std::vector<std::function<absl::Status()>> unordered;
};

ze_result_t CreateList(ze_context_handle_t context, ze_device_handle_t device,
                       const ze_command_queue_desc_t* description, ze_command_list_handle_t* list) {
  const uint32_t group = Expect(description, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC).ordinal;
  Require(description->index == 0, "a queue's index is set without EXPLICIT_ONLY");
  if (description->mode != ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS) {
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
  if (group != kComputeGroup && (group != kComputeGroup + 1 || !Has("copy_engine"))) {
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  }
  return Give(new CommandList(From<Object>(context), NumberOf(device), group == kComputeGroup),
              list);
}

ze_result_t AppendBarrier(ze_command_list_handle_t handle, ze_event_handle_t signal, uint32_t waits,
                          ze_event_handle_t*) {
  if (waits != 0) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  auto& list = From<CommandList>(handle);
  list.Barrier();
  if (signal != nullptr) {
    auto& event = From<EventObject>(signal);
    const std::lock_guard lock(event.mutex);
    Require(!event.point, "an event is signalled again without a reset");
    event.point = event.last_use = list.last_use;
  }
  return ZE_RESULT_SUCCESS;
}

ze_result_t AppendWait(ze_command_list_handle_t handle, uint32_t count, ze_event_handle_t* events) {
  auto& list = From<CommandList>(handle);
  list.Barrier();
  for (ze_event_handle_t awaited : absl::MakeSpan(events, count)) {
    auto& event = From<EventObject>(awaited);
    const std::lock_guard lock(event.mutex);
    Require(event.point.has_value(), "a list waits for an event that nothing signals");
    list.queue.Await(*event.point);
    event.last_use = list.last_use = list.queue.Record();
  }
  return ZE_RESULT_SUCCESS;
}

// Unlike CUDA, this API lets a copy run out of pinned memory into other memory of the host.
absl::StatusOr<Memory::Bytes> Reach(const void* address, size_t span) {
  const auto range = Engine().memory().Find(address);
  const bool on_host = !range || range->kind == Memory::Kind::kPinned;
  if (!on_host) return Engine().memory().Resolve(address, span);
  return Memory::Bytes(Memory::Bytes(), static_cast<std::byte*>(const_cast<void*>(address)));
}

size_t Span(const Transfer& copy, size_t pitch) {
  return (copy.lines - 1) * pitch + copy.line_bytes;
}

ze_result_t AppendTransfer(CommandList& list, const Transfer& copy, ze_event_handle_t signal,
                           uint32_t waits) {
  if (signal != nullptr || waits != 0) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  if (!list.computes) Engine().Enter("copy engine");
  list.unordered.emplace_back([&list, copy] {
    list.queue.Enqueue([copy]() -> absl::Status {
      HETD_ASSIGN_OR_RETURN(const auto to, Reach(copy.to, Span(copy, copy.to_pitch)));
      HETD_ASSIGN_OR_RETURN(const auto from, Reach(copy.from, Span(copy, copy.from_pitch)));
      for (size_t i = 0; i < copy.lines; ++i) {
        std::memcpy(to.get() + i * copy.to_pitch, from.get() + i * copy.from_pitch,
                    copy.line_bytes);
      }
      return absl::OkStatus();
    });
    return absl::OkStatus();
  });
  return ZE_RESULT_SUCCESS;
}

ze_result_t AppendCopy(ze_command_list_handle_t list, void* to, const void* from, size_t bytes,
                       ze_event_handle_t signal, uint32_t waits, ze_event_handle_t*) {
  return AppendTransfer(From<CommandList>(list), {to, from, bytes}, signal, waits);
}

ze_result_t AppendRegion(ze_command_list_handle_t list, void* to, const ze_copy_region_t* target,
                         uint32_t to_pitch, uint32_t, const void* from,
                         const ze_copy_region_t* source, uint32_t from_pitch, uint32_t,
                         ze_event_handle_t signal, uint32_t waits, ze_event_handle_t*) {
  const ze_copy_region_t plain = {.width = source->width, .height = source->height, .depth = 1};
  for (const ze_copy_region_t* region : {source, target}) {
    if (std::memcmp(region, &plain, sizeof plain) != 0) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  }
  const Transfer copy = {to, from, plain.width, plain.height, to_pitch, from_pitch};
  for (const auto& [address, pitch] : {std::pair(from, from_pitch), {to, to_pitch}}) {
    Require(pitch >= plain.width && Span(copy, pitch) <= UINT32_MAX, "a region has a bad pitch");
    Require(pitch == plain.width || IsKnown(address, Span(copy, pitch)),
            "a region with gaps lies in pageable memory, or overruns its allocation");
  }
  return AppendTransfer(From<CommandList>(list), copy, signal, waits);
}

void CheckPointer(const KernelObject& kernel, uint64_t value) {
  const auto range = Engine().memory().Find(std::bit_cast<void*>(value));
  if (!range) return;
  Require(kernel.wide_offsets || range->bytes <= LargestPlainAllocation(),
          "a kernel with 32-bit offsets is given a large allocation");
  Require(kernel.indirect_host_access || range->kind != Memory::Kind::kPinned,
          "a kernel may run on into a mapping that is not resident");
}

ze_result_t AppendLaunch(ze_command_list_handle_t handle, ze_kernel_handle_t kernel_handle,
                         const ze_group_count_t* count, ze_event_handle_t signal, uint32_t waits,
                         ze_event_handle_t*) {
  if (signal != nullptr || waits != 0) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  auto& list = From<CommandList>(handle);
  auto& kernel = From<KernelObject>(kernel_handle);
  Require(list.computes, "a kernel is launched on a copy engine");
  Require(kernel.group_size.has_value(), "a kernel is launched without a group size");
  std::vector<uint64_t> values;
  for (const std::optional<uint64_t>& argument : kernel.arguments) {
    Require(argument.has_value(), "a kernel is launched without one of its arguments");
    if (kernel.kernel.parameters()[values.size()].is_pointer) CheckPointer(kernel, *argument);
    values.push_back(*argument);
  }
  const Grid grid = {{count->groupCountX, count->groupCountY, count->groupCountZ},
                     *kernel.group_size};
  list.unordered.emplace_back([&list, &kernel, grid, values] {
    std::vector<const void*> arguments;
    arguments.reserve(values.size());
    for (const uint64_t& value : values) arguments.push_back(&value);
    absl::Status status = list.queue.Launch(kernel.kernel, grid, arguments.data());
    kernel.last_use = list.queue.Record();
    return status;
  });
  return ZE_RESULT_SUCCESS;
}

ze_result_t CreatePool(ze_context_handle_t context, const ze_event_pool_desc_t* description,
                       uint32_t, ze_device_handle_t*, ze_event_pool_handle_t* pool) {
  Require(Expect(description, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC).flags &
              ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
          "the host could not see these events");
  return Give(new EventPool(From<Object>(context), description->count), pool);
}

ze_result_t CreateEvent(ze_event_pool_handle_t handle, const ze_event_desc_t* description,
                        ze_event_handle_t* event) {
  auto& pool = From<EventPool>(handle);
  const uint32_t index = Expect(description, ZE_STRUCTURE_TYPE_EVENT_DESC).index;
  Require(index < pool.size && pool.taken.insert(index).second, "an event's index is not free");
  Require(description->signal & ZE_EVENT_SCOPE_FLAG_HOST, "the host would read stale data");
  return Give(new EventObject(&pool), event);
}

ze_result_t QueryEvent(ze_event_handle_t handle) {
  auto& event = From<EventObject>(handle);
  const std::optional<Event> signal = event.signal();
  const absl::StatusOr<bool> reached = signal ? signal->Poll() : false;
  if (!reached.ok())
    return Has("events_report_loss") ? ToResult(reached.status()) : ZE_RESULT_NOT_READY;
  return *reached && !event.IsLate() ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

// It spins as Intel's driver does, and each turn counts as a call of zeEventQueryStatus.
ze_result_t AwaitEvent(ze_event_handle_t handle, uint64_t timeout) {
  if (timeout != UINT64_MAX) return QueryEvent(handle);
  const std::optional<Event> signal = From<EventObject>(handle).signal();
  Require(signal.has_value(), "the host waits for an event that nothing signals");
  while (signal->Poll().ok() && QueryEvent(handle) == ZE_RESULT_NOT_READY) {
    Engine().Enter("zeEventQueryStatus");
  }
  return ToResult(signal->Wait());
}

ze_result_t ResetEvent(ze_event_handle_t handle) {
  auto& event = From<EventObject>(handle);
  const std::lock_guard lock(event.mutex);
  event.RequireIdle();
  event.point.reset();
  event.due.reset();
  return ZE_RESULT_SUCCESS;
}

}  // namespace

HETD_TABLE(CommandList, ze_command_list_dditable_t) {
  table.pfnCreateImmediate = HETD_ENTRY(zeCommandListCreateImmediate, CreateList);
  table.pfnDestroy = HETD_ENTRY(zeCommandListDestroy, Destroy<CommandList>);
  table.pfnAppendBarrier = HETD_ENTRY(zeCommandListAppendBarrier, AppendBarrier);
  table.pfnAppendWaitOnEvents = HETD_ENTRY(zeCommandListAppendWaitOnEvents, AppendWait);
  table.pfnAppendMemoryCopy = HETD_ENTRY(zeCommandListAppendMemoryCopy, AppendCopy);
  table.pfnAppendMemoryCopyRegion = HETD_ENTRY(zeCommandListAppendMemoryCopyRegion, AppendRegion);
  table.pfnAppendLaunchKernel = HETD_ENTRY(zeCommandListAppendLaunchKernel, AppendLaunch);
}

HETD_TABLE(EventPool, ze_event_pool_dditable_t) {
  table.pfnCreate = HETD_ENTRY(zeEventPoolCreate, CreatePool);
  table.pfnDestroy = HETD_ENTRY(zeEventPoolDestroy, Destroy<EventPool>);
}

HETD_TABLE(Event, ze_event_dditable_t) {
  table.pfnCreate = HETD_ENTRY(zeEventCreate, CreateEvent);
  table.pfnDestroy = HETD_ENTRY(zeEventDestroy, Destroy<EventObject>);
  table.pfnQueryStatus = HETD_ENTRY(zeEventQueryStatus, QueryEvent);
  table.pfnHostSynchronize = HETD_ENTRY(zeEventHostSynchronize, AwaitEvent);
  table.pfnHostReset = HETD_ENTRY(zeEventHostReset, ResetEvent);
}

}  // namespace hetd::doubles::ze
