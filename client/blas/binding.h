// Which routine a caller would have reached without this library.
//
// A process may hold several BLAS libraries that define one name, even with integers of different
// sizes, so the answer depends on the caller. A caller is known by its return address.
#pragma once

#include <atomic>
#include <cstdint>

namespace hetd::blas {

// What one name means to the code of one shared object. It is never freed.
struct Binding {
  // How many threads the routine's library would use now. One that does not say counts as 1.
  int Threads() const { return count_threads != nullptr ? count_threads() : 1; }

  uintptr_t begin = 0;  // Of the callers' addresses.
  uintptr_t size = 0;
  std::atomic<uint64_t> epoch = 0;  // The last in which it was known to hold.
  Binding* next = nullptr;
  void* routine = nullptr;
  int (*count_threads)() = nullptr;
  bool is_wide = false;   // The integers have 64 bits.
  bool is_numpy = false;  // The callers are the loops behind numpy.linalg.
};

// Counts the calls of dlclose, after which other code may come to lie at a caller's addresses.
[[gnu::visibility("hidden")]] inline constinit std::atomic<uint64_t> loader_epoch = 0;

// A name that this library exports. It takes no lock, so a forked child can go on using it.
class Symbol {
 public:
  constexpr explicit Symbol(const char* name) : name_(name) {}

  // Null if Bind must be asked.
  const Binding* Known(const void* caller) const {
    for (const Binding* one = first_.load(std::memory_order_acquire); one != nullptr;
         one = one->next) {
      if (reinterpret_cast<uintptr_t>(caller) - one->begin < one->size &&
          one->epoch.load(std::memory_order_relaxed) ==
              loader_epoch.load(std::memory_order_relaxed)) [[likely]] {
        return one;
      }
    }
    return nullptr;
  }

  // Ends the program, with a message, if no other library defines the name.
  const Binding& Bind(const void* caller);

 private:
  const char* name_;
  std::atomic<Binding*> first_ = nullptr;
};

}  // namespace hetd::blas
