// Divide and conquer for a real symmetric tridiagonal matrix, or for the SVD of an upper bidiagonal
// one, after Cuppen and after Gu and Eisenstat.
//
// A merge needs only the first and last rows of its halves' vectors. So the values take O(n²) work,
// and leave a tree of O(n log n) numbers that stands for the vectors. merged_vectors.h forms those.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "kernels/dense/spectra/secular.h"
#include "scheduler/operation/team.h"

namespace hetd::dense {

// The diagonal, and the one beside it, with a zero at its end.
struct Diagonals {
  std::vector<double> d;
  std::vector<double> e;
};

// Turns the vectors of two halves, which stand as diagonal blocks, into those of their whole. It
// rotates pairs of them, and multiplies those that are `kept` by the secular equation's vectors,
// into its first columns. The rest are deflated: they stay as they are, or move out of the way.
// Columns count from `first`.
struct Merge {
  // Column `from` becomes c from - s into, which is deflated, and `into` becomes s from + c into.
  struct Rotation {
    int32_t from, into;
    double c, s;
  };

  int64_t SizeOf(Side side) const { return size + (side == Side::kRight && has_extra ? 1 : 0); }

  int64_t first = 0;
  int64_t size = 0;
  // A bidiagonal block may have a column more than its rows, and so a last right vector with no
  // value.
  bool has_extra = false;
  int64_t top = 0;  // The columns of the upper half.
  int height = 0;   // Above that of both halves.

  std::vector<Rotation> rotations;  // One from the extra column is for the right side alone.
  std::vector<int32_t> kept;
  std::vector<std::pair<int32_t, int32_t>> moves;  // From and to.
  Secular secular;
};

class MergeTree {
 public:
  // What is below `roundoff` times a block's norm counts as zero.
  MergeTree(Diagonals matrix, bool is_svd, double roundoff);

  absl::Status Solve(scheduler::Team& team);

  int64_t size() const { return std::ssize(values_); }
  // By column, which is no order of theirs.
  const std::vector<double>& values() const { return values_; }
  // The columns of the `count` largest values, ascending for eigenvalues and else descending.
  std::vector<int64_t> Largest(int64_t count) const;

  // Calls visit(merge, team) for each merge that has at most `max_size` columns: after its halves,
  // or if `downwards` before them. Independent merges share the team, and then get a null one.
  absl::Status ForEach(scheduler::Team& team, int64_t max_size, bool downwards,
                       absl::FunctionRef<absl::Status(int64_t, scheduler::Team*)> visit) const;
  const std::vector<Merge>& merges() const { return merges_; }  // Each after its halves.

 private:
  struct Update;

  int Divide(int64_t first, int64_t size, bool has_extra);
  Update Join(Merge& merge);
  void Deflate(Merge& merge, Update& update);
  void Rotate(Merge& merge, Update& update, int32_t from, int32_t into);
  absl::Status Conquer(Merge& merge, scheduler::Team* team);

  const Diagonals matrix_;
  const bool is_svd_;
  const double roundoff_;
  std::vector<Merge> merges_;
  std::vector<double> values_;
  std::vector<double> first_row_, last_row_;  // Of each block's right vectors so far.
};

}  // namespace hetd::dense
