#include "kernels/backends/registry/registry.h"

#include "kernels/backends/backend.h"

namespace hetd::backends {

std::vector<Backend> AllBackends() {
  std::vector<Backend> all;
  all.reserve(kRegistry.size());
  for (const Registration& registration : kRegistry) all.push_back(registration.make());
  return all;
}

}  // namespace hetd::backends
