// hetd-confine FILE_BYTES MEMORY_BYTES PROGRAM ARG...: started by the daemon for a stored job. It
// becomes the program, which can write only in the working folder.
#include <link.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "absl/strings/numbers.h"
#include "server/sandbox/sandbox.h"

namespace {

bool Limit(int resource, const char* text) {
  rlimit limit{};
  uint64_t most = 0;
  if (!absl::SimpleAtoi(text, &most) || getrlimit(resource, &limit) != 0) return false;
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_cur, most);
  return setrlimit(resource, &limit) == 0;
}

// The program's libraries lie beside this one's, which need not be under /usr.
int AllowLibrary(dl_phdr_info* library, size_t /*size*/, void* policy) {
  if (const std::filesystem::path path = library->dlpi_name; path.is_absolute())
    static_cast<hetd::sandbox::Policy*>(policy)->readable.push_back(path.parent_path());
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4 || !Limit(RLIMIT_FSIZE, argv[1]) || !Limit(RLIMIT_DATA, argv[2])) {
    std::cerr << "hetd-confine is started by hetd, and not by hand\n";
    return 2;
  }
  hetd::sandbox::Policy policy{.readable = {argv[3]}, .writable = {"."}};
  dl_iterate_phdr(AllowLibrary, &policy);
  if (const absl::Status status = hetd::sandbox::Enter(policy).status(); !status.ok()) {
    std::cerr << status.message() << '\n';
    return EXIT_FAILURE;
  }
  execv(argv[3], argv + 3);
  std::perror(argv[3]);
  return EXIT_FAILURE;
}
