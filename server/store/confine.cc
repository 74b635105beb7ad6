// hetd-confine PROGRAM ARG...: started by the daemon for a stored job. It becomes the program,
// which can write only in the working folder.
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "server/sandbox/sandbox.h"

namespace {

// The program's libraries lie beside this one's, which need not be under /usr.
int AllowLibrary(dl_phdr_info* library, size_t /*size*/, void* policy) {
  if (const std::filesystem::path path = library->dlpi_name; path.is_absolute())
    static_cast<hetd::sandbox::Policy*>(policy)->readable.push_back(path.parent_path());
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "hetd-confine is started by hetd, and not by hand\n";
    return 2;
  }
  hetd::sandbox::Policy policy{.readable = {argv[1]}, .writable = {"."}};
  dl_iterate_phdr(AllowLibrary, &policy);
  if (const absl::Status status = hetd::sandbox::Enter(policy).status(); !status.ok()) {
    std::cerr << status.message() << '\n';
    return EXIT_FAILURE;
  }
  execv(argv[1], argv + 1);
  std::perror(argv[1]);
  return EXIT_FAILURE;
}
