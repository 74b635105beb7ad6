// Machine code that is loaded on one device, and the launch of its kernels.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/backends/gpu/context.h"
#include "scheduler/device/device.h"
#include "scheduler/placement/machine.h"

namespace hetd::gpu {

// Thread-safe.
class Program final : public scheduler::Program {
 public:
  static absl::StatusOr<std::unique_ptr<Program>> Load(Context& context, std::string binary);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() override;

  // As Queue::Launch. A shape beyond the device's limits is InvalidArgument, and so are arguments
  // of the wrong number or sizes where the driver tells them.
  absl::Status Launch(StreamHandle stream, absl::string_view entry,
                      const scheduler::LaunchShape& shape,
                      absl::Span<const scheduler::LaunchArgument> arguments);

 private:
  struct Function {
    FunctionHandle handle = nullptr;
    int largest_group = 0;
    std::optional<std::vector<size_t>> parameter_bytes;
  };

  Program(Context& context, std::string binary) : context_(context), binary_(std::move(binary)) {}
  absl::StatusOr<const Function*> Find(absl::string_view entry);

  Context& context_;
  const std::string binary_;  // HIP reads from it until a kernel's first use.
  ModuleHandle module_ = nullptr;

  std::mutex mutex_;
  std::map<std::string, Function, std::less<>> functions_;
};

}  // namespace hetd::gpu
