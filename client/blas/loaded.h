// The program and the shared libraries that it has loaded, as the dynamic linker sees them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hetd::blas {

struct LoadedObject {
  bool Holds(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - begin < end - begin;
  }
  bool Needs(const LoadedObject& other) const;

  // What it or a library that it needs defines under the name, or null. For the program it is null.
  void* Find(const char* name) const;
  // Prevents it from being unloaded.
  void Keep() const;

  std::string path;  // Empty for the program.
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;
  std::vector<std::string> needed;  // File names.
};

// In the order of their loading.
std::vector<LoadedObject> LoadedObjects();

// Whether any of them leaves to the dynamic linker a name that this library defines.
bool ImportsOurRoutines();

// The dlclose that this library's hides.
int CloseLibrary(void* handle);

}  // namespace hetd::blas
