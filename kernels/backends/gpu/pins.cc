#include "kernels/backends/gpu/pins.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <mutex>
#include <utility>

#include "base/status_macros.h"

namespace hetd::gpu {
namespace {

// CU_DEVICE_ATTRIBUTE_MAX_PITCH and hipDeviceAttributeMaxPitch are no less on any device.
constexpr int64_t kLargestPitch = std::numeric_limits<int32_t>::max();

std::byte* RoundDown(std::byte* address, int64_t granule) {
  return address - reinterpret_cast<uintptr_t>(address) % granule;
}

std::byte* RoundUp(std::byte* address, int64_t granule) {
  return RoundDown(address + granule - 1, granule);
}

// How many columns end within `reach` bytes of the start of the first.
int64_t ColumnsWithin(int64_t reach, int64_t pitch, int64_t column_bytes) {
  if (reach < column_bytes) return 0;
  return pitch > kLargestPitch || pitch < column_bytes ? 1 : (reach - column_bytes) / pitch + 1;
}

}  // namespace

class Pins::Attachment final : public scheduler::Memory {
 public:
  Attachment(Pins& pins, const std::byte* begin, const std::byte* end, void* mapped)
      : pins_(pins), begin_(begin), end_(end), mapped_(mapped) {}
  ~Attachment() override {
    const std::lock_guard lock(pins_.mutex_);
    pins_.Use(begin_, end_, -1);
  }

  void* native() const override { return mapped_; }

 private:
  Pins& pins_;
  const std::byte* begin_;
  const std::byte* end_;
  void* mapped_;
};

absl::StatusOr<std::unique_ptr<scheduler::Memory>> Pins::Attach(Context& context, std::byte* data,
                                                                int64_t bytes) {
  if (bytes <= 0) return absl::InvalidArgumentError("there are no bytes to pin");
  HETD_RETURN_IF_ERROR(context.Enter());
  const int64_t granule = context.driver().pin_granule;
  std::byte* const begin = RoundDown(data, granule);
  std::byte* const end = RoundUp(data + bytes, granule);

  // A page that a neighbour may share is registered by itself. Otherwise the neighbour would keep
  // all of this range registered after it is unmapped, and the addresses may be used again.
  const std::lock_guard lock(mutex_);
  absl::Status status;
  std::byte* done = begin;
  for (std::byte* cut : {RoundUp(data, granule), RoundDown(data + bytes, granule), end}) {
    if (status.ok()) status = Cover(context, done, cut);
    done = std::max(done, cut);
  }
  const absl::StatusOr<void*> mapped = status.ok() ? MappedAddress(context, data, bytes) : status;
  Use(begin, end, mapped.ok() ? 1 : 0);
  HETD_RETURN_IF_ERROR(mapped.status());
  return std::make_unique<Attachment>(*this, begin, end, *mapped);
}

absl::Status Pins::Split(const Transfer& transfer,
                         absl::FunctionRef<absl::Status(const Transfer&)> copy) const {
  Transfer rest = transfer;
  if (rest.to_pitch == rest.column_bytes && rest.from_pitch == rest.column_bytes) {
    rest.column_bytes *= std::exchange(rest.columns, 1);
  }
  const std::shared_lock lock(mutex_);
  while (rest.columns > 0 && rest.column_bytes > 0) {
    Transfer part = rest;
    part.columns =
        std::min({rest.columns, ColumnsWithin(Reach(rest.to), rest.to_pitch, rest.column_bytes),
                  ColumnsWithin(Reach(rest.from), rest.from_pitch, rest.column_bytes)});
    if (part.columns > 0) {
      HETD_RETURN_IF_ERROR(copy(part));
    } else {
      part.columns = 1;
      for (int64_t done = 0; done < rest.column_bytes; done += part.column_bytes) {
        part.to = rest.to + done;
        part.from = rest.from + done;
        part.column_bytes = std::min({rest.column_bytes - done, Reach(part.to), Reach(part.from)});
        HETD_RETURN_IF_ERROR(copy(part));
      }
    }
    rest.to += part.columns * rest.to_pitch;
    rest.from += part.columns * rest.from_pitch;
    rest.columns -= part.columns;
  }
  return absl::OkStatus();
}

bool Pins::IsPinned(const std::byte* address) const {
  const std::shared_lock lock(mutex_);
  const auto found = From(address);
  return found != registrations_.end() && found->first <= address;
}

Pins::Registrations::const_iterator Pins::From(const std::byte* address) const {
  const auto after = registrations_.upper_bound(address);
  const bool is_inside = after != registrations_.begin() && std::prev(after)->second.end > address;
  return is_inside ? std::prev(after) : after;
}

int64_t Pins::Reach(const std::byte* address) const {
  const auto next = From(address);
  if (next == registrations_.end()) return std::numeric_limits<int64_t>::max();
  return (next->first <= address ? next->second.end : next->first) - address;
}

absl::Status Pins::Cover(Context& context, std::byte* begin, const std::byte* end) {
  for (int64_t bytes = 0; begin < end; begin += bytes) {
    bytes = std::min(end - begin, Reach(begin));
    if (const auto next = From(begin); next != registrations_.end() && next->first <= begin) {
      continue;
    }
    const Code code = context.driver().pin(begin, bytes, kPinForAllDevices | kPinMapped);
    HETD_RETURN_IF_ERROR(context.Check(code, "pinning host memory"));
    registrations_.emplace(begin, Registration{begin + bytes, &context, 0});
  }
  return absl::OkStatus();
}

void Pins::Use(const std::byte* begin, const std::byte* end, int change) {
  for (auto next = From(begin); next != registrations_.end() && next->first < end;) {
    std::byte* const start = (next++)->first;
    Registration& registration = registrations_.at(start);
    registration.users += change;
    if (registration.users > 0) continue;
    registration.context->Enter().IgnoreError();
    registration.context->driver().unpin(start);
    registrations_.erase(start);
  }
}

absl::StatusOr<void*> Pins::MappedAddress(Context& context, std::byte* data, int64_t bytes) const {
  std::byte* first = nullptr;
  for (int64_t offset = 0; offset < bytes; offset += Reach(data + offset)) {
    std::byte* const start = From(data + offset)->first;
    void* mapped = nullptr;
    HETD_RETURN_IF_ERROR(
        context.Check(context.driver().mapped_address(&mapped, start, 0), "mapping pinned memory"));
    std::byte* const implied = static_cast<std::byte*>(mapped) + (data - start);
    if (offset > 0 && implied != first) return nullptr;
    first = implied;
  }
  return first;
}

}  // namespace hetd::gpu
