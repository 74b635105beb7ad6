// The registry of back ends.
#include "kernels/backends/registry/registry.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/backends/backend.h"

namespace hetd::test {
namespace {

TEST(RegistryTest, EachBackendIsRegisteredUnderItsOwnName) {
  const std::vector<backends::Backend> all = backends::AllBackends();
  const std::vector<std::string> names = backends::Names();
  ASSERT_EQ(all.size(), names.size());
  for (size_t i = 0; i < all.size(); ++i) EXPECT_EQ(all[i].name, names[i]);
}

}  // namespace
}  // namespace hetd::test
