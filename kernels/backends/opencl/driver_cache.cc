#include "kernels/backends/opencl/driver_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"

namespace hetd::opencl {
namespace {

namespace fs = std::filesystem;

// Makes the folder if need be. The result is invalid if the lock was not granted.
Descriptor Lock(const fs::path& folder, int operation) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return flock(opened.get(), operation) == 0 ? std::move(opened) : Descriptor();
}

std::set<int64_t> GenerationsIn(const fs::path& root) {
  std::set<int64_t> generations;
  std::error_code error;
  for (fs::directory_iterator entry(root, error), end; entry != end; entry.increment(error)) {
    uint32_t number = 0;
    if (absl::SimpleAtoi(entry->path().filename().string(), &number)) generations.insert(number);
  }
  return generations;
}

int64_t BytesIn(const fs::path& folder) {
  int64_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; file != end;
       file.increment(error)) {
    const auto bytes = static_cast<int64_t>(file->file_size(error));
    if (!error) total += bytes;
  }
  return total;
}

}  // namespace

DriverCache::DriverCache(const fs::path& cache_directory, int64_t limit) : limit_(limit) {
  if (cache_directory.empty()) return;
  const fs::path root = cache_directory / "drivers";
  // Or another process might remove the newest between its choice and its lock.
  const Descriptor alone = Lock(root, LOCK_EX);
  const std::set<int64_t> generations = GenerationsIn(root);
  if (!generations.empty()) generation_ = *generations.rbegin();
  folder_ = root / std::to_string(generation_);
  hold_ = Lock(folder_, LOCK_SH);

  for (const int64_t generation : generations) {
    const fs::path old = root / std::to_string(generation);
    std::error_code ignored;
    if (generation != generation_ && Lock(old, LOCK_EX | LOCK_NB).valid())
      fs::remove_all(old, ignored);
  }
}

void DriverCache::Export() const {
  if (folder_.empty()) return;
  constexpr std::pair<const char*, const char*> kFolderByVariable[] = {
      {"POCL_CACHE_DIR", "pocl"}, {"CUDA_CACHE_PATH", "nvidia"},     {"AMD_COMGR_CACHE_DIR", "amd"},
      {"NEO_CACHE_DIR", "intel"}, {"MESA_SHADER_CACHE_DIR", "mesa"},
  };
  for (const auto& [variable, name] : kFolderByVariable) {
    const fs::path own = folder_ / name;
    std::error_code ignored;
    fs::create_directory(own, ignored);
    setenv(variable, own.c_str(), /*overwrite=*/1);
  }
}

void DriverCache::RetireIfFull() const {
  if (folder_.empty() || BytesIn(folder_) <= limit_) return;
  std::error_code ignored;
  fs::create_directory(folder_.parent_path() / std::to_string(generation_ + 1), ignored);
}

}  // namespace hetd::opencl
