// A small model checker. It runs a few threads through every order of their operations on shared
// words, under sequential consistency, with a model of Linux's futex.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/futex.h"

namespace hetd::test {

// In place of Futex. Its words can be used only inside Explore, and all start as 0.
struct ModelFutex {
  // Only an address. Its value lies in the state that is being explored.
  class Word {
   public:
    uint32_t load() const;
    void store(uint32_t value) const;
    uint32_t exchange(uint32_t value) const;
    void add(uint32_t amount) const;
    bool compare_exchange_strong(uint32_t& expected, uint32_t value) const;
  };

  // With a finite time, it may return at any moment. Without one, it may do so once in each run.
  static void Wait(const Word& word, uint32_t expected, double seconds = Futex::kForever);
  static void Wake(const Word& word);
};

struct Exploration {
  size_t states = 0;
  size_t bad_ends = 0;
};

// A thread is a loop, and this is its body. It may depend only on the number that the last round
// has returned, which is 0 at first, and on what it reads from words. It returns nothing to end.
using Round = std::function<std::optional<uint32_t>(uint32_t carried)>;

// Wherever no thread can go on, `is_good_end` may load words, and is told whether all have ended.
Exploration Explore(const std::vector<Round>& threads,
                    const std::function<bool(bool have_all_ended)>& is_good_end);

}  // namespace hetd::test
