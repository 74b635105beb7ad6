// Every built-in kernel and algorithm, by name.
#pragma once

#include <string>

#include "absl/container/btree_map.h"
#include "absl/strings/string_view.h"
#include "scheduler/operation/kernel.h"

namespace hetd::kernels {

class Catalog {
 public:
  Catalog();

  // Null if there is none.
  const scheduler::Kernel* Find(absl::string_view name) const;
  // All the names, for a message.
  std::string Names() const;

 private:
  absl::btree_map<std::string, const scheduler::Kernel*> kernels_;
};

}  // namespace hetd::kernels
