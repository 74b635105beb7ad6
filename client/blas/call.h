// One call of a BLAS or LAPACK routine, as Fortran makes it: by columns.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "client/blas/binding.h"
#include "client/blas/copy.h"
#include "client/blas/protocol.h"

namespace hetd::blas {

// hetd uses none of it, but a call with too little is an error.
struct Workspace {
  const void* work = nullptr;
  int64_t elements = 0;  // lwork
  int64_t integers = 0;  // liwork
  int64_t reals = 0;     // lrwork
};

struct Call {
  // The three extents of its arithmetic.
  int64_t min_extent() const { return std::min(m, n < k ? n : k); }

  Operation operation;
  ElementType type;
  // A product's c is m x n, over k. A triangle has order k, and its b is m x n. LAPACK's a is
  // m x n, and k is the number of right-hand sides if it only solves, and otherwise min(m, n).
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t right_hand_sides = 0;
  Array a{};
  Array b{};                     // Or u.
  Array c{};                     // Or vt.
  const void* column = nullptr;  // ipiv, tau, w or s.
  Workspace workspace{};
  void* info = nullptr;
};

// Makes the call through the daemon if that is worth while, and counts it. Otherwise it returns
// false, having touched nothing but the workspace. `query` makes the same call to the program's
// library as a workspace query.
bool Offload(Call call, const Binding& binding, const std::function<void()>& query);

}  // namespace hetd::blas
