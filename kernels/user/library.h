// A user's shared library, whose functions run as tasks. hetd/task_function.h is their interface.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/shared_library.h"
#include "hetd/task_function.h"
#include "scheduler/operation/kernel.h"

namespace hetd::user {

// Not thread-safe. Moving it keeps its kernels where they are.
class Library {
 public:
  // Runs the library's constructors. `name` is for messages.
  static absl::StatusOr<Library> Load(std::string name, absl::string_view bytes);

  // A kernel that takes any tiles and scalars, with a variant for each of the function's forms.
  absl::StatusOr<const scheduler::Kernel*> Find(const std::string& function);

 private:
  struct Function : scheduler::Kernel {
    std::map<std::string, hetd_task_function*> by_backend;
  };

  Library(std::string name, std::string digest, SharedLibrary library)
      : name_(std::move(name)), digest_(std::move(digest)), library_(std::move(library)) {}

  static absl::Status Run(const scheduler::Launch& launch);

  std::string name_;
  std::string digest_;
  SharedLibrary library_;
  absl::node_hash_map<std::string, Function> functions_;
};

}  // namespace hetd::user
