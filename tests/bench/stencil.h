// CG's problem: HPCCG's 27-point matrix with its values perturbed, and a solution of all ones.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hetd/hetd.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {

inline constexpr int kCgIterations = 50;

struct Stencil : AssembledSystem {
  explicit Stencil(int64_t edge);

  // `x` is the iterate after kCgIterations.
  absl::Status Check(const std::string& whose, const double* x) const;
};

// A copy of its matrix for a peer, in CSR with 32-bit indices and in huge pages.
struct PeerMatrix {
  PeerMatrix(const Stencil& system, bool only_upper_triangle);

  int* columns() const { return reinterpret_cast<int*>(column_words.get()); }

  int rows;
  std::vector<int> starts = {0};
  HugeArray column_words;
  HugeArray values;
};

}  // namespace hetd::bench
