// Conjugate gradients on compressed sparse rows, from ParallelFor and ParallelReduce alone. Its
// scalars stay in buffers, so the whole loop is one graph.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "hetd/hetd.h"

inline constexpr char kCgKernels[] = R"(
KERNEL double start(INDEX i, IN(double) b, OUT(double) x, OUT(double) r, OUT(double) p) {
  x[i] = 0;
  r[i] = p[i] = b[i];
  return b[i] * b[i];
}

KERNEL double product(INDEX i, IN(long) starts, IN(int) columns, IN(double) values, IN(double) p,
                      OUT(double) q) {
  double sum = 0;
  for (long at = starts[i]; at < starts[i + 1]; ++at) sum += values[at] * p[columns[at]];
  q[i] = sum;
  return sum * p[i];
}

KERNEL double descend(INDEX i, IN(double) rr, IN(double) pq, IN(double) p, IN(double) q,
                      INOUT(double) x, INOUT(double) r) {
  const double alpha = rr[0] > 0 ? rr[0] / pq[0] : 0;
  x[i] += alpha * p[i];
  r[i] -= alpha * q[i];
  return r[i] * r[i];
}

KERNEL void turn(INDEX i, IN(double) rr, IN(double) next_rr, IN(double) r, INOUT(double) p) {
  p[i] = r[i] + (rr[0] > 0 ? next_rr[0] / rr[0] : 0) * p[i];
}
)";

struct PlainCg {
  // Takes pairs of iterations from x = 0, until r·r is below `limit`.
  hetd::Graph Solve(uint64_t max_pairs, double limit) const {
    const hetd::Source source(kCgKernels);
    const int64_t n = b.rows();
    const hetd::Tile r = work.Cols(0, 1), p = work.Cols(1, 1), q = work.Cols(2, 1);
    const hetd::Tile rr[] = {scalars.Rows(0, 1), scalars.Rows(1, 1)}, pq = scalars.Rows(2, 1);
    hetd::Graph pair, graph;
    for (const int now : {0, 1}) {
      pair.Add(hetd::ParallelReduce({source, "product"}, n, {starts, columns, values, p, q}, pq));
      pair.Add(
          hetd::ParallelReduce({source, "descend"}, n, {rr[now], pq, p, q, x, r}, rr[1 - now]));
      pair.Add(hetd::ParallelFor({source, "turn"}, n, {rr[now], rr[1 - now], r, p}));
    }
    graph.Add(hetd::ParallelReduce({source, "start"}, n, {b, x, r, p}, rr[0]));
    graph.Repeat(pair, max_pairs, hetd::Until::Below(rr[0], limit));
    return graph;
  }

  hetd::Tile starts, columns, values;
  hetd::Tile b, x;
  hetd::Tile work;     // n x 3
  hetd::Tile scalars;  // 3 x 1
};

template <typename T>
absl::StatusOr<hetd::Buffer> CopyToBuffer(const hetd::Job& job, const std::vector<T>& values) {
  absl::StatusOr<hetd::Buffer> buffer = job.CreateVector<T>(static_cast<int64_t>(values.size()));
  if (!buffer.ok()) return buffer;
  const absl::StatusOr<hetd::View<T>> view = buffer->template Overwrite<T>();
  if (!view.ok()) return view.status();
  std::copy(values.begin(), values.end(), view->data());
  return buffer;
}
