// Union-find over the numbers from 0.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace hetd {

class DisjointSets {
 public:
  explicit DisjointSets(int64_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int32_t Find(int32_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  // The root of `into` stays the root.
  void Join(int32_t member, int32_t into) {
    const int32_t root = Find(into);
    parents_[Find(member)] = root;
  }

  // The lesser root stays. In a loop that goes upwards, most members then lie next to theirs.
  void Unite(int32_t one, int32_t other) {
    if (parents_[one] == parents_[other]) return;
    const auto [low, high] = std::minmax({Find(one), Find(other)});
    parents_[high] = low;
  }

 private:
  std::vector<int32_t> parents_;
};

}  // namespace hetd
