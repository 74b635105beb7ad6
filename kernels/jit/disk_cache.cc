// An entry is named by its key's digest, and holds the binary's digest and then the binary.
#include "kernels/jit/disk_cache.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <system_error>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "kernels/jit/memory_file.h"

namespace hetd::jit {

namespace fs = std::filesystem;

DiskCache::DiskCache(const fs::path& cache_directory, int64_t limit)
    : folder_(cache_directory.empty() ? fs::path() : cache_directory / "programs"), limit_(limit) {}

absl::StatusOr<std::string> DiskCache::Get(
    std::initializer_list<absl::string_view> key,
    absl::FunctionRef<absl::StatusOr<std::string>()> compile) const {
  if (std::optional<std::string> kept = Find(key)) return *std::move(kept);
  HETD_ASSIGN_OR_RETURN(std::string binary, compile());
  Put(key, binary);
  return binary;
}

fs::path DiskCache::EntryOf(std::initializer_list<absl::string_view> key) const {
  std::string joined;
  for (const absl::string_view part : key) absl::StrAppend(&joined, part.size(), ":", part);
  return folder_ / Digest(joined);
}

std::optional<std::string> DiskCache::Find(std::initializer_list<absl::string_view> key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path entry = EntryOf(key);
  const std::string stored = ReadWholeFile(entry);
  if (stored.size() < kDigestLength) return std::nullopt;
  std::string binary = stored.substr(kDigestLength);
  if (!stored.starts_with(Digest(binary))) return std::nullopt;
  // The sandbox forbids setting a file's time, so writing a byte again marks it as used.
  std::fstream(entry).put(stored.front());
  return binary;
}

void DiskCache::Put(std::initializer_list<absl::string_view> key, absl::string_view binary) const {
  if (folder_.empty()) return;
  const fs::path entry = EntryOf(key);
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  const fs::path draft = absl::StrCat(entry.string(), ".", gettid());
  std::ofstream(draft, std::ios::binary) << Digest(binary) << binary;
  fs::rename(draft, entry, ignored);
  Trim();
}

void DiskCache::Trim() const {
  std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; file != end; file.increment(error)) {
    const auto bytes = static_cast<int64_t>(file->file_size(error));
    if (!error) entries.emplace_back(file->last_write_time(error), bytes, file->path());
  }
  std::ranges::sort(entries, std::greater());
  int64_t total = 0;
  for (const auto& [used, bytes, path] : entries) {
    total += bytes;
    if (total > limit_) fs::remove(path, error);
  }
}

}  // namespace hetd::jit
