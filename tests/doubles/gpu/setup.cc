#include "tests/doubles/gpu/setup.h"

#include <algorithm>
#include <list>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/gpu/cuda.h"
#include "kernels/backends/gpu/hip.h"
#include "tests/support/files.h"

namespace hetd::doubles {
namespace {

namespace fs = std::filesystem;

// It lasts as long as the process, since libraries are opened on first use.
fs::path Without(const fs::path& folder, const std::vector<std::string>& missing) {
  static std::list<test::TemporaryDirectory> folders;
  const fs::path& partial = folders.emplace_back().path();
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& library = entry.path();
    const std::string name = library.filename();
    if (std::ranges::none_of(missing, [&](auto& word) { return absl::StrContains(name, word); })) {
      fs::create_symlink(library, partial / name);
    }
  }
  return partial;
}

}  // namespace

fs::path GpuDouble::folder() const { return test::DoublesDirectory() / backend_; }

test::Environment GpuDouble::Environment(const std::string& settings) const {
  // The links lead to the doubles' own folder, which a sandbox must be told of too.
  return {{"LD_LIBRARY_PATH", absl::StrCat(folder().string(), ":", test::LibraryPathWithDoubles())},
          {absl::StrCat("HETD_", vendor_, "_DOUBLE"), settings}};
}

absl::StatusOr<backends::Devices> GpuDouble::Discover(
    const backends::BackendOptions& options, const std::string& settings,
    const std::vector<std::string>& missing) const {
  HETD_ASSIGN_OR_RETURN(const Settings parsed, Settings::Parse(settings));
  engine().Configure(parsed);
  const gpu::Folders folders = {missing.empty() ? folder() : Without(folder(), missing)};
  HETD_ASSIGN_OR_RETURN(gpu::Vendor vendor,
                        backend_ == "cuda" ? gpu::OpenCuda(folders) : gpu::OpenHip(folders));
  return gpu::FindDevices(std::move(vendor), options);
}

}  // namespace hetd::doubles
