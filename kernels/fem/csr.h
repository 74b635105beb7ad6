// Square sparse matrices in CSR on the host, and how to build one row by row in parallel.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/fem/conditions.h"
#include "base/large_vector.h"
#include "kernels/fem/parallel.h"

namespace hetd::fem {

// It owns what a Pattern views.
struct Sparsity {
  Pattern view() const { return {starts, columns}; }

  LargeVector<int64_t> starts;
  LargeVector<int32_t> columns;
};

// A u = rhs. Systems that are assembled on one mesh share its pattern.
struct Equations {
  Pattern pattern() const { return sparsity->view(); }
  int64_t rows() const { return pattern().rows(); }

  std::shared_ptr<const Sparsity> sparsity;
  LargeVector<double> values;
  std::vector<double> rhs;
  // Each row's sum, found without adding up entries that cancel. So it is exactly 0 where the
  // equation has no reaction.
  std::vector<double> sums;
};

// A chunk of rows under construction. For a pattern alone, `values` stays empty.
struct RowWriter {
  void Add(int32_t column, double value) {
    columns.push_back(column);
    values.push_back(value);
  }
  void EndRow() { ends.push_back(std::ssize(columns)); }

  std::vector<int64_t> ends;
  std::vector<int32_t> columns;
  std::vector<double> values;
};

// Sets the pattern and the values of `equations`. write(first, end, writer) adds those rows.
absl::Status BuildRows(Team& team, int64_t rows,
                       absl::FunctionRef<void(int64_t, int64_t, RowWriter&)> write,
                       Equations& equations);

}  // namespace hetd::fem
