#include "kernels/catalog.h"

#include "absl/strings/str_join.h"
#include "kernels/domains.h"

namespace hetd::kernels {

using scheduler::Kernel;

Catalog::Catalog() {
  for (const auto operations : kDomains) {
    for (const Kernel* kernel : operations()) kernels_.emplace(kernel->name, kernel);
  }
}

const Kernel* Catalog::Find(absl::string_view name) const {
  const auto entry = kernels_.find(name);
  return entry == kernels_.end() ? nullptr : entry->second;
}

std::string Catalog::Names() const {
  return absl::StrJoin(kernels_, ", ",
                       [](std::string* out, const auto& entry) { *out += entry.first; });
}

}  // namespace hetd::kernels
