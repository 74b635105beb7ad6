// A user's compiled code as tasks: a shared library that follows hetd/task_function.h.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/task.h"

namespace hetd {

// A value that is cheap to copy, and belongs to no job. Its bytes go to the sandbox of each job
// that uses it, where it can depend only on the node's own libraries.
class Library {
 public:
  static absl::StatusOr<Library> Read(const std::string& path);
  // `name` is for messages.
  Library(const std::string& name, std::string bytes);

  // Each operand states its access: In, Out or InOut.
  Task Call(std::string function, const std::vector<Operand>& operands,
            const std::vector<Scalar>& scalars = {}) const {
    return {std::move(function),
            {operands.begin(), operands.end()},
            {scalars.begin(), scalars.end()},
            module_};
  }

 private:
  std::shared_ptr<const internal::Module> module_;
};

}  // namespace hetd
