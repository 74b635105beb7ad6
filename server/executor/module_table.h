// The job's own code: sources in the dialect, and shared libraries.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <variant>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "hetd/v1/hetd.pb.h"
#include "kernels/jit/disk_cache.h"
#include "kernels/user/library.h"
#include "kernels/user/source_module.h"
#include "server/executor/user_code_tracker.h"

namespace hetd::executor {

// One thread loads, and any may find. What is found lives as long as the table.
class ModuleTable {
 public:
  ModuleTable(const v1::Inventory& inventory, jit::DiskCache cache, UserCodeTracker& user_code)
      : inventory_(inventory), cache_(std::move(cache)), user_code_(user_code) {}

  absl::StatusOr<v1::Module> Load(const v1::Load& request);

  // A module that did not load gives the same error again.
  absl::StatusOr<const user::LoopKernel*> FindKernel(const std::string& module,
                                                     const std::string& name);
  absl::StatusOr<const scheduler::Kernel*> FindFunction(const std::string& module,
                                                        const std::string& name);

 private:
  using Module = std::variant<user::SourceModule, user::Library>;

  absl::StatusOr<Module> Make(const v1::Load& request);
  absl::StatusOr<Module> Compile(const std::string& name, const v1::Source& source);
  absl::StatusOr<const jit::HostCompiler*> Compiler();
  template <typename Kind>
  absl::StatusOr<Kind*> Find(const std::string& module, const char* kind);

  const v1::Inventory& inventory_;
  const jit::DiskCache cache_;
  UserCodeTracker& user_code_;
  std::optional<absl::StatusOr<jit::HostCompiler>> compiler_;

  std::mutex mutex_;
  absl::node_hash_map<std::string, absl::StatusOr<Module>> modules_;
};

}  // namespace hetd::executor
