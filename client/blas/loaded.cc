#include "client/blas/loaded.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <span>
#include <string_view>

namespace hetd::blas {
namespace {

// The loader's tables hold addresses as numbers.
// NOLINTBEGIN(performance-no-int-to-ptr)

std::string_view FileNameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// One object's table for the dynamic linker. It is valid while dl_iterate_phdr visits the object.
class DynamicSection {
 public:
  explicit DynamicSection(const dl_phdr_info& object) : base_(object.dlpi_addr) {
    for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      if (segment.p_type != PT_DYNAMIC) continue;
      const auto* const first = reinterpret_cast<const ElfW(Dyn)*>(base_ + segment.p_vaddr);
      const auto* end = first;
      while (end->d_tag != DT_NULL) ++end;
      entries_ = {first, end};
    }
  }

  std::vector<std::string> Needed() const {
    std::vector<std::string> names;
    for (const ElfW(Dyn) & entry : entries_) {
      if (entry.d_tag == DT_NEEDED)
        names.emplace_back(FileNameOf(Table<char>(DT_STRTAB) + entry.d_un.d_val));
    }
    return names;
  }

  void AddImports(std::vector<std::string>& names) const {
    const auto* const symbols = Table<ElfW(Sym)>(DT_SYMTAB);
    const auto* const text = Table<char>(DT_STRTAB);
    // The second word of the old hash table counts all symbols. That of GNU's counts those that
    // precede the defined ones.
    const auto* hashes = Table<uint32_t>(DT_HASH);
    if (hashes == nullptr) hashes = Table<uint32_t>(DT_GNU_HASH);
    if (hashes == nullptr || symbols == nullptr) return;
    for (const ElfW(Sym) & symbol : std::span(symbols, hashes[1])) {
      if (symbol.st_shndx == SHN_UNDEF) names.emplace_back(text + symbol.st_name);
    }
  }

 private:
  template <typename T>
  const T* Table(int64_t tag) const {
    const auto entry = std::ranges::find(entries_, tag, &ElfW(Dyn)::d_tag);
    if (entry == entries_.end()) return nullptr;
    // The loader adds the base only where it can write, which it cannot in the vDSO.
    const uintptr_t address = entry->d_un.d_ptr;
    return reinterpret_cast<const T*>(address < base_ ? base_ + address : address);
  }

  uintptr_t base_;
  std::span<const ElfW(Dyn)> entries_;
};

// NOLINTEND(performance-no-int-to-ptr)

// `visit` runs under the loader's lock, so it must not call the loader.
template <typename Visit>
void ForEachObject(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* closure) {
        (*static_cast<Visit*>(closure))(*object);
        return 0;
      },
      &visit);
}

}  // namespace

bool LoadedObject::Needs(const LoadedObject& other) const {
  return std::ranges::find(needed, FileNameOf(other.path)) != needed.end();
}

void* LoadedObject::Find(const char* name) const {
  void* const handle = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* const found = dlsym(handle, name);
  CloseLibrary(handle);
  return found;
}

void LoadedObject::Keep() const { dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD); }

std::vector<LoadedObject> LoadedObjects() {
  std::vector<LoadedObject> objects;
  ForEachObject([&](const dl_phdr_info& info) {
    LoadedObject object{.path = info.dlpi_name, .needed = DynamicSection(info).Needed()};
    for (const ElfW(Phdr) & segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      object.begin = std::min(object.begin, info.dlpi_addr + segment.p_vaddr);
      object.end = std::max(object.end, info.dlpi_addr + segment.p_vaddr + segment.p_memsz);
    }
    objects.push_back(std::move(object));
  });
  return objects;
}

bool ImportsOurRoutines() {
  std::vector<std::string> names;
  ForEachObject([&](const dl_phdr_info& info) { DynamicSection(info).AddImports(names); });
  const std::vector<LoadedObject> objects = LoadedObjects();
  const LoadedObject& self = *std::ranges::find_if(objects, [](const LoadedObject& object) {
    return object.Holds(reinterpret_cast<void*>(&CloseLibrary));
  });
  void* const handle = dlopen(self.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && std::ranges::any_of(names, [&](const std::string& name) {
           return name != "dlclose" && self.Holds(dlsym(handle, name.c_str()));
         });
}

int CloseLibrary(void* handle) {
  return reinterpret_cast<decltype(&dlclose)>(dlsym(RTLD_NEXT, "dlclose"))(handle);
}

}  // namespace hetd::blas
