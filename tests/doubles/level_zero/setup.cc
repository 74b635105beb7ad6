#include "tests/doubles/level_zero/setup.h"

#include <cstdlib>

#include "base/status_macros.h"
#include "kernels/backends/level_zero/backend.h"
#include "tests/support/files.h"

namespace hetd::doubles {
namespace {

test::Environment LoaderEnvironment() {
  return {{"ZE_ENABLE_ALT_DRIVERS", test::DoublesDirectory() / "libhetd_level_zero_double.so"},
          {"ZE_ENABLE_VALIDATION_LAYER", "1"},
          {"ZE_ENABLE_PARAMETER_VALIDATION", "1"}};
}

absl::Status ClaimLoader(bool for_double) {
  static const bool first = for_double;
  if (first == for_double) return absl::OkStatus();
  return absl::NotFoundError("the Level Zero loader has other drivers; run this target by itself");
}

}  // namespace

test::Environment LevelZeroEnvironment(const std::string& settings) {
  test::Environment environment = LoaderEnvironment();
  environment["LD_LIBRARY_PATH"] = test::LibraryPathWithDoubles();
  environment["HETD_LEVEL_ZERO_DOUBLE"] = settings;
  return environment;
}

absl::StatusOr<backends::Devices> DiscoverLevelZeroDouble(const backends::BackendOptions& options,
                                                          const std::string& settings) {
  HETD_RETURN_IF_ERROR(ClaimLoader(/*for_double=*/true));
  HETD_ASSIGN_OR_RETURN(const Settings parsed, Settings::Parse(settings));
  LevelZeroDriver().Configure(parsed);
  for (const auto& [name, value] : LoaderEnvironment()) setenv(name.c_str(), value.c_str(), 1);
  return level_zero::Discover(options, {.compiler = test::DoublesDirectory() / "libocloc.so"});
}

absl::StatusOr<backends::Devices> DiscoverRealLevelZero(const backends::BackendOptions& options) {
  HETD_RETURN_IF_ERROR(ClaimLoader(/*for_double=*/false));
  return level_zero::Discover(options, {});
}

}  // namespace hetd::doubles
