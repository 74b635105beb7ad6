// −∇²u = 2 in a bar of hexahedra, held at 0 at both ends: each stage of finite elements on the
// program's own arrays. The system is solved twice, by the built-in CG and by plain_cg.h.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <vector>

#include "hetd/hetd.h"
#include "plain_cg.h"

namespace {

constexpr int kCells = 40;

// Each cross-section has four nodes, in order round it.
absl::StatusOr<hetd::AssembledSystem> MakeSystem(const hetd::Job& job) {
  std::vector<double> points, fixed;
  std::vector<int32_t> nodes;
  for (int node = 0; node < 4 * (kCells + 1); ++node) {
    const int corner = node % 4, section = node / 4;
    points.insert(points.end(), {corner == 1 || corner == 2 ? 0.1 : 0, corner >= 2 ? 0.1 : 0,
                                 1.0 * section / kCells});
    fixed.push_back(section % kCells == 0 ? 0 : NAN);
  }
  nodes.reserve(8 * kCells);
  for (int at = 0; at < 8 * kCells; ++at) nodes.push_back(at / 8 * 4 + at % 8);
  const hetd::Mesh mesh{points, {{hetd::CellType::kHexahedron, nodes}}};
  const double coefficients[] = {0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 2, 0, 0, 0};

  const auto integrals = hetd::Integrate(job, mesh, coefficients);
  if (!integrals.ok()) return integrals.status();
  auto system = hetd::Assemble(mesh, *integrals);
  if (!system.ok()) return system;
  if (absl::Status status = system->Fix(fixed); !status.ok()) return status;
  return system;
}

// At the nodes the solution is exactly z (1 − z).
absl::Status Check(const char* whose, const hetd::Buffer& x) {
  const auto u = x.Read<double>();
  if (!u.ok()) return u.status();
  double error = 0;
  for (int64_t node = 0; node < u->rows(); ++node) {
    const double z = std::floor(static_cast<double>(node) / 4) / kCells;
    error = std::max(error, std::abs((*u)(node)-z * (1 - z)));
  }
  std::cout << whose << " CG is within " << error << " of the exact solution\n";
  return error < 1e-8 ? absl::OkStatus() : absl::InternalError("that is too far");
}

absl::Status RunPoisson() {
  const auto job = hetd::Job::Open();
  if (!job.ok()) return job.status();
  const auto system = MakeSystem(*job);
  if (!system.ok()) return system.status();
  const auto a = hetd::SparseMatrix::Create(*job, system->matrix());
  if (!a.ok()) return a.status();
  const absl::StatusOr<hetd::Buffer> buffers[] = {
      CopyToBuffer(*job, system->starts),   CopyToBuffer(*job, system->columns),
      CopyToBuffer(*job, system->values),   CopyToBuffer(*job, system->rhs),
      job->CreateVector<double>(a->rows()), job->CreateMatrix<double>(a->rows(), 3),
      job->CreateVector<double>(3)};
  for (const auto& buffer : buffers) {
    if (!buffer.ok()) return buffer.status();
  }
  const auto& [starts, columns, values, b, x, work, scalars] = buffers;

  const auto solver = hetd::IterativeSolver::Create(*job, *a, {.tolerance = 1e-10});
  if (!solver.ok()) return solver.status();
  if (const auto solved = solver->Solve(*job, *b, *x); !solved.ok()) return solved.status();
  if (absl::Status status = Check("the built-in", *x); !status.ok()) return status;

  job->Submit(PlainCg{*starts, *columns, *values, *b, *x, *work, *scalars}.Solve(1000, 1e-28));
  return Check("the plain", *x);
}

}  // namespace

int main() {
  const absl::Status status = RunPoisson();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
