// What an exported routine does, for any of the functions in signatures.h.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "client/blas/binding.h"
#include "client/blas/call.h"
#include "client/blas/settings.h"
#include "client/blas/signatures.h"

namespace hetd::blas {

template <auto kSignature>
class Entry;

template <typename... Parameters, Call (*kSignature)(signatures::Integers, Parameters...)>
class Entry<kSignature> {
 public:
  template <size_t kIndex>
  using Parameter = std::tuple_element_t<kIndex, std::tuple<Parameters...>>;

  // A small call costs a few comparisons and a jump. Only its extents are read.
  [[gnu::always_inline]] static void Enter(Symbol& symbol, const void* caller,
                                           Parameters... arguments) {
    const Binding* const binding = symbol.Known(caller);
    if (binding != nullptr && kSignature({}, arguments...).min_extent() <
                                  unseen_below.load(std::memory_order_relaxed)) [[likely]] {
      Own (*binding)(arguments...);
    } else {
      Weigh(arguments..., symbol, caller);
    }
  }

 private:
  static auto Own(const Binding& binding) {
    return reinterpret_cast<void (*)(Parameters...)>(binding.routine);
  }

  [[gnu::noinline]] static void Weigh(Parameters... arguments, Symbol& symbol, const void* caller) {
    const Binding& binding = symbol.Bind(caller);
    const auto query = [&] {
      Query as_query;
      Own(binding)(as_query(arguments)...);
    };
    if (!Offload(kSignature({binding.is_wide}, arguments...), binding, query))
      Own(binding)(arguments...);
  }

  // Turns a call's arguments into those of its workspace query.
  struct Query {
    auto operator()(signatures::WorkSize) { return reinterpret_cast<signatures::WorkSize>(&size); }
    auto operator()(signatures::Info) { return reinterpret_cast<signatures::Info>(&info); }
    auto operator()(auto argument) { return argument; }

    int64_t size = -1;
    int64_t info = 0;
  };
};

}  // namespace hetd::blas
