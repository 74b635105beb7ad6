// mpiexec -n 4 ./shared_factors
//
// The ranks on a node share its daemon. One of them factors a matrix, with all the node's cores,
// and each then solves for its own right-hand side from the same pages.

#include <mpi.h>

#include <cmath>
#include <cstdint>
#include <iostream>
#include <string>

#include "hetd/hetd.h"

namespace {

constexpr int64_t kOrder = 600;

double Element(int64_t i, int64_t j) {
  return std::sin(static_cast<double>(i * j + 3 * i)) + (i == j ? kOrder : 0);
}

template <typename T>
T OrAbort(absl::StatusOr<T> result) {
  if (!result.ok()) {
    std::cerr << result.status() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return *std::move(result);
}

void Factor(const hetd::Job& job, const std::string& name) {
  const hetd::Buffer a = OrAbort(job.CreateMatrix<double>(kOrder, kOrder));
  {
    const hetd::View<double> view = OrAbort(a.Overwrite<double>());
    for (int64_t j = 0; j < kOrder; ++j) {
      for (int64_t i = 0; i < kOrder; ++i) view(i, j) = Element(i, j);
    }
  }
  OrAbort(OrAbort(hetd::Factorization::Compute(job, a)).Keep(name));
}

// The right-hand side is a column of the matrix, so the solution is a unit vector.
double ErrorOfSolve(const hetd::Job& job, const std::string& name, int64_t column) {
  const hetd::Buffer b = OrAbort(job.CreateVector<double>(kOrder));
  {
    const hetd::View<double> view = OrAbort(b.Overwrite<double>());
    for (int64_t i = 0; i < kOrder; ++i) view(i) = Element(i, column);
  }
  OrAbort(OrAbort(hetd::Factorization::Open(job, name)).Solve(b));
  const hetd::View<const double> x = OrAbort(b.Read<double>());
  double error = 0;
  for (int64_t i = 0; i < kOrder; ++i) error += std::abs(x(i) - (i == column ? 1 : 0));
  return error;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm node{};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int rank = 0, ranks = 0, rank_on_node = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_rank(node, &rank_on_node);

  const hetd::Job job = OrAbort(hetd::Job::Open({.name = "rank " + std::to_string(rank)}));
  std::string name = job.id();
  if (rank_on_node == 0) Factor(job, name);
  MPI_Bcast(name.data(), static_cast<int>(name.size()), MPI_CHAR, 0, node);
  double error = ErrorOfSolve(job, name, rank % kOrder);
  MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank_on_node == 0) OrAbort(hetd::RemoveName(name));
  if (rank == 0) std::cout << ranks << " ranks solved, with an error of " << error << '\n';
  MPI_Finalize();
  return error < 1e-9 ? 0 : 1;
}
