#include "kernels/backends/gpu/toolkit_folders.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_split.h"

namespace hetd::gpu {
namespace {

namespace fs = std::filesystem;

// In order of their names. A folder that cannot be read has none.
std::vector<fs::path> Entries(const fs::path& folder,
                              const std::vector<std::string>& stems = {""}) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (std::ranges::any_of(stems, [&](const std::string& stem) { return name.starts_with(stem); }))
      entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

// pip has nvidia/cu13/lib for all of CUDA 13, and for CUDA 12 nvidia/cublas/lib and the like.
std::vector<fs::path> CandidatesIn(const fs::path& root) {
  std::vector<fs::path> candidates = {root / "lib64", root / "lib"};
  std::vector<fs::path> of_pip = {root / "nvidia"};
  if ((root / "").parent_path().filename() == "nvidia") of_pip.push_back(root);
  for (const fs::path& python : Entries(root / "lib", {"python3"})) {
    of_pip.insert(of_pip.end(), {python / "site-packages/nvidia", python / "dist-packages/nvidia"});
  }
  for (const fs::path& nvidia : of_pip) {
    for (const fs::path& package : Entries(nvidia)) candidates.push_back(package / "lib");
  }
  return candidates;
}

// Of a path without links, and of every folder above it.
bool IsSafeFromOthers(const fs::path& whole) {
  for (fs::path path = whole;; path = path.parent_path()) {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0 || (info.st_uid != 0 && info.st_uid != geteuid()))
      return false;
    // By convention, a group with its user's number has no other member.
    const bool is_own_group = info.st_gid == 0 || info.st_gid == geteuid();
    const bool is_open = (info.st_mode & (is_own_group ? S_IWOTH : S_IWOTH | S_IWGRP)) != 0;
    // In a sticky folder, such as /tmp, others can add names but not replace one.
    if (is_open && (path == whole || (info.st_mode & S_ISVTX) == 0)) return false;
    if (path == path.root_path()) return true;
  }
}

// The folder, and those that its libraries are links to, as conda's are: a sandbox needs both.
void Add(const fs::path& candidate, const std::vector<std::string>& stems, bool is_trusted,
         Folders& folders) {
  std::error_code error;
  const fs::path folder = fs::canonical(candidate, error);
  std::vector<fs::path> files;
  for (const fs::path& library : Entries(folder, stems)) {
    if (fs::path file = fs::canonical(library, error); !error) files.push_back(std::move(file));
  }
  if (files.empty()) return;
  std::vector<fs::path> places = {folder};
  for (const fs::path& file : files) places.push_back(file.parent_path());
  if (!is_trusted && !(std::ranges::all_of(places, IsSafeFromOthers) &&
                       std::ranges::all_of(files, IsSafeFromOthers))) {
    return;
  }
  for (const fs::path& place : places) {
    if (std::ranges::count(folders, place.string()) == 0) folders.push_back(place);
  }
}

}  // namespace

Folders FindToolkitFolders(const ToolkitSearch& search) {
  Folders folders = {""};
  for (const bool is_named : {true, false}) {
    for (const std::string& root : is_named ? search.named : search.at_hand) {
      if (!root.starts_with('/')) continue;
      for (const fs::path& folder : CandidatesIn(root))
        Add(folder, search.stems, is_named, folders);
    }
  }
  return folders;
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> EnvironmentPrefixes() {
  std::error_code ignored;
  const fs::path own = fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  // A wheel's programs are in the Python package, which has pip's other packages beside it.
  std::vector<std::string> prefixes = {
      Variable("VIRTUAL_ENV"), Variable("CONDA_PREFIX"),
      fs::exists(own / "__init__.py", ignored) ? own.parent_path() : own};
  const std::vector<std::string> path = absl::StrSplit(Variable("PATH"), ':', absl::SkipEmpty());
  const auto python = std::ranges::find_if(
      path, [](const std::string& bin) { return access((bin + "/python3").c_str(), X_OK) == 0; });
  if (python != path.end()) prefixes.push_back(*python + "/..");
  if (const std::string home = Variable("HOME"); !home.empty())
    prefixes.push_back(home + "/.local");
  prefixes.emplace_back("/usr/local");
  return prefixes;
}

}  // namespace hetd::gpu
