// Packs a method's statements into few passes over memory, and few waits for sums.
//
// An update of a vector is put off until something needs it, and then shares a pass with all else
// that is due. Inner products are put off likewise, and a product takes those of its own result. A
// diagonal preconditioner's result is not stored, but computed where it is used. So an iteration of
// CG is three tasks: q = A p with p·q; r with its two inner products; and x with p.
#pragma once

#include <variant>
#include <vector>

#include "kernels/sparse/method.h"
#include "kernels/sparse/operator.h"

namespace hetd::sparse {

struct FusedMethod {
  // Vectors are known by their places: x, r, and then the others.
  struct VectorAccess {
    int vector;
    scheduler::Access access;
  };
  struct PassStep {
    Pass pass;                          // Each factor is given by its place among the numbers.
    std::vector<VectorAccess> vectors;  // By their roles.
    bool uses_diagonal = false;
  };
  struct MapStep : Recording::Application {
    // What a product does besides: see FusedWork.
    bool is_scaled = false;
    bool has_sums = false;
    int against = Recording::kNone;
  };
  using Step = std::variant<PassStep, MapStep, ScalarStep>;
  using Part = std::vector<Step>;

  Method source;
  Part start;
  std::vector<Part> iterations, endings;
  int vectors = 0;
  int numbers = 0;  // The rest of the state is instructions.
  State state;      // At first.
  std::vector<Breakdown> breakdowns;
};

// For operators whose can_fuse() is `fuses_products`, and preconditioners of the same kind as `m`.
FusedMethod Fuse(const Method& method, bool fuses_products, const Preconditioner& m,
                 bool is_complex = false);

}  // namespace hetd::sparse
