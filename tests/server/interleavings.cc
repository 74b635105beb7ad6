// A thread has no stack between its steps. Its round is run again from the start, and given what it
// read before. So a state is a plain value, and one that has been reached already is not explored
// again.
#include "tests/server/interleavings.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"

namespace hetd::test {
namespace {

using Word = ModelFutex::Word;

struct State {
  struct Thread {
    auto operator<=>(const Thread&) const = default;

    std::optional<uint32_t> carried = 0;  // Nothing once it has ended.
    std::vector<uint32_t> results;        // Of this round's steps so far.
    const Word* waits_on = nullptr;
  };

  auto operator<=>(const State&) const = default;

  std::map<const Word*, uint32_t> memory;  // Without the zeros.
  std::vector<Thread> threads;
  bool has_woken_for_nothing = false;
};

struct Paused {};

// The step that is being taken. `thread` is null while an end is judged.
struct Stepping {
  State* state;
  State::Thread* thread;
  size_t replayed = 0;
  bool has_stepped = false;
};
Stepping stepping;

// Returns the word's earlier value if the thread `reads` it, and otherwise 0.
uint32_t Step(const Word& word, bool reads, absl::FunctionRef<void(uint32_t& value)> operation) {
  State::Thread* const thread = stepping.thread;
  if (thread != nullptr) {
    if (stepping.replayed < thread->results.size()) return thread->results[stepping.replayed++];
    if (std::exchange(stepping.has_stepped, true)) throw Paused();
  }
  auto& memory = stepping.state->memory;
  const uint32_t before = reads ? memory[&word] : 0;
  operation(memory[&word]);
  if (memory[&word] == 0) memory.erase(&word);
  if (thread == nullptr) return before;
  thread->results.push_back(before);
  ++stepping.replayed;
  if (thread->waits_on != nullptr) throw Paused();
  return before;
}

State After(State state, size_t index, const Round& round) {
  State::Thread& thread = state.threads[index];
  stepping = {&state, &thread};
  try {
    thread = {.carried = round(*thread.carried)};
  } catch (const Paused&) {  // NOLINT(bugprone-empty-catch): that is how a step ends.
  }
  stepping = {};
  return state;
}

}  // namespace

uint32_t Word::load() const {
  return Step(*this, /*reads=*/true, [](uint32_t&) {});
}

void Word::store(uint32_t value) const {
  Step(*this, /*reads=*/false, [&](uint32_t& stored) { stored = value; });
}

uint32_t Word::exchange(uint32_t value) const {
  return Step(*this, /*reads=*/true, [&](uint32_t& stored) { stored = value; });
}

void Word::add(uint32_t amount) const {
  Step(*this, /*reads=*/false, [&](uint32_t& stored) { stored += amount; });
}

bool Word::compare_exchange_strong(uint32_t& expected, uint32_t value) const {
  const uint32_t before = Step(*this, /*reads=*/true, [&](uint32_t& stored) {
    if (stored == expected) stored = value;
  });
  return std::exchange(expected, before) == before;
}

void ModelFutex::Wait(const Word& word, uint32_t expected, double seconds) {
  if (seconds != Futex::kForever) return;
  Step(word, /*reads=*/false, [&](uint32_t& stored) {
    if (stored == expected) stepping.thread->waits_on = &word;
  });
}

void ModelFutex::Wake(const Word& word) {
  Step(word, /*reads=*/false, [&](uint32_t&) {
    for (State::Thread& thread : stepping.state->threads) {
      if (thread.waits_on == &word) thread.waits_on = nullptr;
    }
  });
}

Exploration Explore(const std::vector<Round>& threads,
                    const std::function<bool(bool)>& is_good_end) {
  Exploration found;
  std::set<State> seen;
  std::vector<const State*> open;
  const auto reach = [&](State state) {
    if (const auto [entry, is_new] = seen.insert(std::move(state)); is_new) open.push_back(&*entry);
  };
  reach({.threads = std::vector<State::Thread>(threads.size())});
  while (!open.empty()) {
    State state = *open.back();
    open.pop_back();
    bool is_end = true, have_all_ended = true;
    for (size_t i = 0; i < threads.size(); ++i) {
      const State::Thread& thread = state.threads[i];
      if (!thread.carried) continue;
      have_all_ended = false;
      if (thread.waits_on == nullptr) {
        is_end = false;
        reach(After(state, i, threads[i]));
      } else if (!state.has_woken_for_nothing) {
        State woken = state;
        woken.threads[i].waits_on = nullptr;
        woken.has_woken_for_nothing = true;
        reach(std::move(woken));
      }
    }
    if (!is_end) continue;
    stepping = {&state, nullptr};
    found.bad_ends += is_good_end(have_all_ended) ? 0 : 1;
    stepping = {};
  }
  found.states = seen.size();
  return found;
}

}  // namespace hetd::test
