#include "kernels/backends/gpu/device.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/gpu/program.h"
#include "kernels/backends/gpu/queue.h"

namespace hetd::gpu {
namespace {

backends::Pool::Slabs SlabsOf(Context& context) {
  const auto allocate = [&context](int64_t bytes) -> absl::StatusOr<void*> {
    HETD_RETURN_IF_ERROR(context.Enter());
    void* slab = nullptr;
    HETD_RETURN_IF_ERROR(
        context.Check(context.driver().allocate(&slab, bytes), "allocating device memory"));
    return slab;
  };
  const auto release = [&context](void* slab, int64_t) {
    context.Enter().IgnoreError();
    context.driver().deallocate(slab);
  };
  return {allocate, release};
}

}  // namespace

Device::Device(std::shared_ptr<Platform> platform, Context& context, scheduler::DeviceInfo info,
               Traits traits)
    : platform_(std::move(platform)),
      context_(context),
      info_(std::move(info)),
      traits_(std::move(traits)),
      pool_(SlabsOf(context), info_.memory_bytes) {}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> Device::Allocate(int64_t bytes) {
  HETD_RETURN_IF_ERROR(context_.health());
  return pool_.Allocate(bytes);
}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> Device::Attach(std::byte* data, int64_t bytes) {
  HETD_ASSIGN_OR_RETURN(auto memory, platform_->pins.Attach(context_, data, bytes));
  if (info_.memory_mode == scheduler::MemoryMode::kInPlace && memory->native() == nullptr) {
    return absl::UnimplementedError("the range overlaps others that the device maps apart");
  }
  return memory;
}

void Device::Close() {
  programs_.Clear();
  Trim();
  context_.Destroy();
}

bool Device::Reaches(const scheduler::Device& peer) const {
  const auto* other = dynamic_cast<const Device*>(&peer);
  return other != nullptr && context_.Reaches(other->context_);
}

std::vector<std::string> Device::MissingLibraries() const {
  const Vendor& vendor = platform_->vendor;
  std::vector<std::string> missing;
  const auto note = [&](const std::string& name, const absl::Status& status) {
    if (status.ok()) return;
    missing.push_back(
        absl::StrCat(name, ": ", status.message(), "; install it", vendor.advice.where_from));
  };
  note(vendor.advice.blas, vendor.libraries->blas().status());
  note(vendor.advice.solver, vendor.libraries->solver().status());
  return missing;
}

absl::StatusOr<std::unique_ptr<scheduler::Queue>> Device::CreateQueue() {
  absl::StatusOr<std::unique_ptr<Stream>> made =
      Stream::Create(context_, Stream::Priority::kUrgent);
  // HIP has no context to make, so this is where it finds a device full.
  if (absl::IsResourceExhausted(made.status()))
    return absl::UnavailableError(made.status().message());
  HETD_ASSIGN_OR_RETURN(auto stream, std::move(made));
  return std::make_unique<Queue>(context_, platform_->pins, *platform_->vendor.libraries,
                                 std::move(stream), traits_.has_fast_tf32);
}

absl::StatusOr<scheduler::Program*> Device::Load(absl::string_view key, absl::string_view source) {
  return programs_.Get(key, [&]() -> backends::ProgramTable::Built {
    HETD_ASSIGN_OR_RETURN(std::string binary, platform_->vendor.compiler.Compile(
                                                  source, traits_.target, platform_->cache));
    return Program::Load(context_, std::move(binary));
  });
}

}  // namespace hetd::gpu
