#include "client/blas/binding.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <vector>

#include "client/blas/loaded.h"
#include "client/blas/presence.h"

namespace hetd::blas {
namespace {

using Objects = std::vector<LoadedObject>;
using Object = Objects::const_iterator;

// The end, for null and for code that was generated at run time.
Object HolderOf(const Objects& objects, const void* address) {
  return std::ranges::find_if(objects, [&](const LoadedObject& one) { return one.Holds(address); });
}

// The program or the argument of dlopen with which the object came. Its libraries are the object's
// local scope. Whatever needs an object and precedes it must have come at the same time.
Object RootOf(const Objects& objects, Object object) {
  for (auto earlier = object; earlier != objects.begin();) {
    if ((--earlier)->Needs(*object)) object = earlier;
  }
  return object;
}

// Libraries with integers of 64 bits do not all mark their names, but ilaver fills a whole one.
bool HasWideIntegers(std::string_view name, const LoadedObject& library) {
  if (name.find("64") != std::string_view::npos) return true;
  int64_t major = -1, minor = -1, patch = -1;
  if (void* const ilaver = library.Find(name.starts_with("scipy_") ? "scipy_ilaver_" : "ilaver_"))
    reinterpret_cast<void (*)(int64_t*, int64_t*, int64_t*)>(ilaver)(&major, &minor, &patch);
  return major >= 0 && major <= INT32_MAX;
}

// The dynamic linker's search, past this library: the global scope, and then the caller's local
// one.
void* Resolve(const Objects& objects, Object caller, const char* name) {
  const auto self = HolderOf(objects, reinterpret_cast<void*>(&Resolve));
  const auto find_from = [&](const LoadedObject& object) {
    void* const routine = object.Find(name);
    return self->Holds(routine) ? nullptr : routine;
  };
  void* const global = dlsym(RTLD_NEXT, name);
  if (caller != objects.end()) {
    const auto root = RootOf(objects, caller);
    // A library that joined the global scope after the caller was bound does not count.
    const bool is_global_first = HolderOf(objects, global) < root;
    if (void* const local = is_global_first ? nullptr : find_from(*root)) return local;
  }
  if (global != nullptr) return global;
  // The caller has no BLAS, so it came through another library's pointer or tail call, as
  // scikit-learn does through SciPy's. That one most likely means the name's usual integers.
  void* last_resort = nullptr;
  for (const LoadedObject& object : objects) {
    void* const routine = find_from(object);
    if (routine == nullptr) continue;
    if (!HasWideIntegers(name, *HolderOf(objects, routine))) return routine;
    if (last_resort == nullptr) last_resort = routine;
  }
  return last_resort;
}

void* ThreadCounterOf(const LoadedObject& library) {
  for (const char* name : {"scipy_openblas_get_num_threads64_", "scipy_openblas_get_num_threads",
                           "openblas_get_num_threads64_", "openblas_get_num_threads",
                           "MKL_Get_Max_Threads", "flexiblas_get_num_threads"}) {
    if (void* const counter = library.Find(name)) return counter;
  }
  return nullptr;
}

// All that calls ?gesv in this module is solve and inv, on copies that they free without reading
// the factors or the pivots. Its only entry is through Python, so no tail call can pose as them.
bool IsNumPyLinalg(const LoadedObject& object) {
  return object.path.find("/numpy/linalg/_umath_linalg.") != std::string::npos &&
         object.Holds(object.Find("PyInit__umath_linalg"));
}

std::unique_ptr<Binding> Look(const char* name, const void* return_address) {
  const Objects objects = LoadedObjects();
  const auto caller = HolderOf(objects, return_address);
  auto binding = std::make_unique<Binding>();
  binding->routine = Resolve(objects, caller, name);
  const auto library = HolderOf(objects, binding->routine);
  if (library == objects.end()) {
    std::fprintf(
        stderr,
        "hetd: the program calls %s, and has no BLAS or LAPACK of its own that defines it\n", name);
    std::abort();
  }
  library->Keep();
  binding->count_threads = reinterpret_cast<int (*)()>(ThreadCounterOf(*library));
  binding->is_wide = HasWideIntegers(name, *library);
  if (caller != objects.end()) {
    binding->begin = caller->begin;
    binding->size = caller->end - caller->begin;
    binding->is_numpy = IsNumPyLinalg(*caller);
  } else {
    constexpr uintptr_t kPage = 4096;
    binding->begin = reinterpret_cast<uintptr_t>(return_address) / kPage * kPage;
    binding->size = kPage;
  }
  dlerror();  // The program is not to find the error of a name that was missing.
  return binding;
}

}  // namespace

const Binding& Symbol::Bind(const void* caller) {
  if (const Binding* known = Known(caller)) return *known;
  AnnounceReached();
  const uint64_t epoch = loader_epoch;
  std::unique_ptr<Binding> fresh = Look(name_, caller);
  for (Binding* old = first_; old != nullptr; old = old->next) {
    if (old->begin == fresh->begin && old->size == fresh->size && old->routine == fresh->routine &&
        old->is_numpy == fresh->is_numpy) {
      old->epoch = epoch;
      return *old;
    }
  }
  fresh->epoch = epoch;
  fresh->next = first_;
  while (!first_.compare_exchange_weak(fresh->next, fresh.get())) {
  }
  return *fresh.release();
}

}  // namespace hetd::blas

// Keeping callers loaded instead would stop a program from loading a plug-in's new version.
extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  const int failed = hetd::blas::CloseLibrary(handle);
  ++hetd::blas::loader_epoch;
  return failed;
}
