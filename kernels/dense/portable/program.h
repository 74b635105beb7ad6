// The dense device code in one precision, and its launch on a task's queue.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/backends/device_blas.h"
#include "kernels/dense/portable/constants.h"
#include "kernels/dense/portable/tiles.h"
#include "scheduler/launch.h"

namespace hetd::dense::portable {

// All the dense device code, for `real` being "float" or "double".
std::string Source(absl::string_view real);

class Program {
 public:
  // For the real `type`, on the device and queue of `launch`.
  static absl::StatusOr<Program> Load(const scheduler::Launch& launch, scheduler::ElementType type);

  // Queues `groups` groups of `entry`. The kernel receives a PlacedTile as TILE, a Blocking as
  // BLOCKING, a double as real, an int64_t as INDEX, and an int32_t, bool or enumerator as int.
  template <typename... Values>
  absl::Status Run(absl::string_view entry, int64_t groups, const Values&... values) const {
    Arguments arguments;
    (Append(values, arguments), ...);
    return queue_.Launch(program_, entry,
                         {.groups = {groups, 1, 1}, .group_size = {kGroupSize, 1, 1}}, arguments);
  }

  scheduler::Device& device() const { return device_; }
  scheduler::Queue& queue() const { return queue_; }
  // Null if the back end has none.
  backends::DeviceBlas* blas() const { return dynamic_cast<backends::DeviceBlas*>(&queue_); }

 private:
  using Arguments = absl::InlinedVector<scheduler::LaunchArgument, 20>;

  Program(const scheduler::Launch& launch, scheduler::Program& program, bool is_f64)
      : device_(launch.device), queue_(launch.queue), program_(program), is_f64_(is_f64) {}

  static void Append(int32_t value, Arguments& arguments) { arguments.emplace_back(value); }
  static void Append(int64_t value, Arguments& arguments) { arguments.emplace_back(value); }
  static void Append(const PlacedTile& tile, Arguments& arguments);
  static void Append(const Blocking& blocking, Arguments& arguments);
  void Append(double value, Arguments& arguments) const;

  scheduler::Device& device_;
  scheduler::Queue& queue_;
  scheduler::Program& program_;
  bool is_f64_;
};

}  // namespace hetd::dense::portable
