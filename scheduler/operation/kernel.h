// An operation that a call can name: a kernel with a variant for each kind of device, or an
// algorithm that expands into other calls.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "scheduler/device/device.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/launch.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/operation/work.h"

namespace hetd::scheduler {

struct Machine;

// Immutable, and alive for as long as any call names it.
struct Kernel {
  struct TileParameter {
    const char* name;
    Access access;
    bool is_optional = false;  // One that is left out has no buffer, or is missing from the end.
  };
  struct ScalarParameter {
    const char* name;
    bool is_integer = false;
    std::optional<Scalar> fallback;  // Taken if the caller stops short of it.
  };
  using Function = absl::Status (*)(const Launch&);
  struct Variant {
    // A back end's name, or kPortable for any device that is not the host.
    std::string backend;
    Function run;
  };
  static constexpr const char* kPortable = "portable";

  std::string name;
  std::vector<TileParameter> tiles;
  std::vector<ScalarParameter> scalars;
  // It takes any tiles, with the access that the caller states.
  bool takes_any_tiles = false;
  bool takes_any_scalars = false;
  // It computes in f64 whatever its tiles hold.
  bool needs_f64 = false;
  // It runs a user's code, which may crash or never end, so the runtime's Watcher is told of it.
  bool is_watched = false;
  // A watched kernel that stays inside its tiles and ends, whatever they hold.
  bool is_safe_on_any_data = false;
  // On the host, its variant shares a task among all the free cores.
  bool uses_team = false;
  // Tells apart, for the cost model, kernels of one name that are different code.
  std::string version;

  // Checks shapes and types once the counts are known to be right. It may change an access.
  absl::Status (*check)(Call&) = nullptr;
  // Multiplications and additions of elements. Null if they cannot be foreseen.
  double (*flops)(const Call&) = nullptr;
  // Corrects what WorkOf has counted from `flops` and the tiles, or is null.
  void (*refine)(const Call&, Work&) = nullptr;

  // A kernel has variants, and an algorithm has `expand`.
  std::vector<Variant> variants;
  // Copies what it needs of the call into the stream.
  TaskStream (*expand)(const Call&, const Machine&) = nullptr;
};

// Readies a call from outside for its kernel, or says what is wrong with it: checks the counts,
// adds missing scalars, sets each operand's access and refuses written tiles that overlap others.
absl::Status Bind(Call& call);

// Refuses a written operand that overlaps another: on the host the two would alias, and on a device
// they might not.
absl::Status CheckOverlap(const Call& call, absl::FunctionRef<std::string(size_t)> name_of);

// The kernel's variant for a device, or null.
Kernel::Function VariantFor(const Kernel& kernel, const DeviceInfo& device);

}  // namespace hetd::scheduler
