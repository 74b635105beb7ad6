#include "kernels/fem/csr.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace hetd::fem {

absl::Status BuildRows(Team& team, int64_t rows,
                       absl::FunctionRef<void(int64_t, int64_t, RowWriter&)> write,
                       Equations& equations) {
  HETD_ASSIGN_OR_RETURN(auto parts, MapChunks<RowWriter>(team, rows, kChunkRows, write));
  std::vector<int64_t> offsets(parts.size() + 1);
  bool has_values = false;
  for (size_t i = 0; i < parts.size(); ++i) {
    offsets[i + 1] = offsets[i] + std::ssize(parts[i].columns);
    has_values = has_values || !parts[i].values.empty();
  }
  const auto sparsity = std::make_shared<Sparsity>();
  sparsity->starts.resize(rows + 1);
  sparsity->starts[0] = 0;
  sparsity->columns.resize(offsets.back());
  equations.sparsity = sparsity;
  equations.values = LargeVector<double>(has_values ? offsets.back() : 0);
  return ForEachChunk(team, rows, kChunkRows, [&](int64_t row, int64_t) {
    const int64_t offset = offsets[row / kChunkRows];
    const RowWriter part = std::move(parts[row / kChunkRows]);
    for (const int64_t end : part.ends) sparsity->starts[++row] = offset + end;
    std::ranges::copy(part.columns, sparsity->columns.data() + offset);
    if (has_values) std::ranges::copy(part.values, equations.values.data() + offset);
  });
}

}  // namespace hetd::fem
