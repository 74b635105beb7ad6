#include "base/shared_library.h"

#include <dlfcn.h>
#include <link.h>

namespace hetd {

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return absl::NotFoundError(dlerror());
  return SharedLibrary(name, handle);
}

bool SharedLibrary::Defines(const std::string& symbol) const {
  Dl_info info{};
  void* entry = nullptr;
  void* address = Find(symbol);
  if (address == nullptr || dladdr1(address, &info, &entry, RTLD_DL_SYMENT) == 0) return false;
  return name_ == info.dli_fname &&
         (entry == nullptr || ELF64_ST_TYPE(static_cast<ElfW(Sym)*>(entry)->st_info) == STT_FUNC);
}

void* SharedLibrary::Find(const std::string& symbol) const {
  return dlsym(handle_, symbol.c_str());
}

}  // namespace hetd
