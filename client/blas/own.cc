#include "client/blas/own.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace hetd::blas {
namespace {

void* LibraryOf(void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

void* Find(const char* name) {
  if (void* const next = dlsym(RTLD_NEXT, name)) return next;
  // RTLD_NEXT misses a library that came with RTLD_LOCAL, as those of Python's modules do.
  std::vector<std::string> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* names) {
        static_cast<std::vector<std::string>*>(names)->emplace_back(info->dlpi_name);
        return 0;
      },
      &loaded);
  for (const std::string& path : loaded) {
    void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    void* const routine = dlsym(library, name);
    // The library is kept open, so that the routine stays.
    if (routine != nullptr && LibraryOf(routine) != LibraryOf(reinterpret_cast<void*>(&Find)))
      return routine;
    dlclose(library);
  }
  return nullptr;
}

}  // namespace

void* OwnRoutine(const char* name) {
  if (void* const routine = Find(name)) return routine;
  std::fprintf(stderr,
               "hetd: the program calls %s, and has no BLAS or LAPACK of its own that defines it\n",
               name);
  std::abort();
}

bool HasWideIntegers() {
  static const bool kIsWide = [] {
    using Ilaver = void (*)(int64_t*, int64_t*, int64_t*);
    int64_t major = -1, minor = -1, patch = -1;
    if (void* const version = Find("ilaver_"))
      reinterpret_cast<Ilaver>(version)(&major, &minor, &patch);
    return major >= 0 && major <= INT32_MAX;
  }();
  return kIsWide;
}

}  // namespace hetd::blas
