#include "kernels/jit/memory_file.h"

#include <sys/mman.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace hetd::jit {

absl::StatusOr<MemoryFile> MemoryFile::Create(absl::string_view bytes) {
  Descriptor file(memfd_create("hetd-code", MFD_CLOEXEC));
  if (!file.valid() || pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    return absl::ErrnoToStatus(errno, "cannot make a file in memory");
  }
  return MemoryFile(std::move(file));
}

std::string MemoryFile::path() const { return absl::StrCat("/proc/self/fd/", fd()); }

absl::StatusOr<SharedLibrary> MemoryFile::LoadAsLibrary() && {
  auto library = SharedLibrary::Open(path());
  if (!library.ok()) {
    return absl::InvalidArgumentError(
        absl::StrReplaceAll(library.status().message(), {{path() + ": ", ""}}));
  }
  std::ignore = descriptor_.Release();
  return library;
}

std::string ReadWholeFile(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(contents).str();
}

}  // namespace hetd::jit
