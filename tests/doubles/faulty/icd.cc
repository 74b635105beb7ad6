// An OpenCL driver that is PoCL, from wherever a test puts this file. If HETD_ICD_CRASHES is set,
// it crashes as the loader opens it.
#include <dlfcn.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming): OpenCL's name.
extern "C" void* clGetExtensionFunctionAddress(const char* name) {
  if (std::getenv("HETD_ICD_CRASHES") != nullptr) std::abort();
  void* const pocl = dlopen("libpocl.so.2", RTLD_NOW);
  if (pocl == nullptr) return nullptr;
  return reinterpret_cast<void* (*)(const char*)>(dlsym(pocl, __func__))(name);
}
