// hypre's CG with BoomerAMG, on MPI's ranks, for tests/bench/multigrid.py.
//
//   boomeramg FOLDER UNKNOWNS_AT_NODE THRESHOLD AGGRESSIVE_LEVELS SMOOTHER USES_ROTATIONS
//
// The folder has raw arrays, and gets x. It solves twice, and prints the shorter time, which runs
// from plain CSR to the solution, and the iterations.
#include <HYPRE.h>
#include <HYPRE_krylov.h>
#include <HYPRE_parcsr_ls.h>
#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

namespace {

template <typename T>
std::vector<T> Read(const std::filesystem::path& path, int64_t first, int64_t count) {
  std::vector<T> values(count);
  std::ifstream file(path, std::ios::binary);
  file.seekg(first * static_cast<int64_t>(sizeof(T)));
  file.read(reinterpret_cast<char*>(values.data()), count * static_cast<int64_t>(sizeof(T)));
  return values;
}

struct Settings {
  int unknowns;
  double threshold;
  int aggressive_levels;
  int smoother;  // hypre's number, or 0 for its default: l1 Gauss-Seidel, forwards and then back.
  bool uses_rotations;
};

// One rank's rows.
struct Part {
  int first = 0, count = 0;
  std::vector<int> rows, lengths, columns;
  std::vector<double> values, b, x;
  std::vector<std::vector<double>> rotations;
};

Part ReadPart(const std::filesystem::path& folder, const Settings& settings, int rank, int ranks) {
  const auto order =
      static_cast<int64_t>(std::filesystem::file_size(folder / "b") / sizeof(double));
  const auto start = [&](int k) {
    return static_cast<int>(order / settings.unknowns * k / ranks * settings.unknowns);
  };
  Part part = {start(rank), start(rank + 1) - start(rank)};
  const std::vector<int> starts = Read<int>(folder / "starts", part.first, part.count + 1);
  for (int i = 0; i < part.count; ++i) {
    part.rows.push_back(part.first + i);
    part.lengths.push_back(starts[i + 1] - starts[i]);
  }
  part.columns = Read<int>(folder / "columns", starts.front(), starts.back() - starts.front());
  part.values = Read<double>(folder / "values", starts.front(), starts.back() - starts.front());
  part.b = Read<double>(folder / "b", part.first, part.count);
  for (int k = 3; k < 6 && settings.uses_rotations; ++k)
    part.rotations.push_back(Read<double>(folder / "modes", k * order + part.first, part.count));
  return part;
}

HYPRE_IJMatrix MatrixOf(Part& part) {
  const int last = part.first + part.count - 1;
  std::vector<int> own(part.count), others(part.count);
  for (int i = 0, at = 0; i < part.count; at += part.lengths[i++]) {
    own[i] = static_cast<int>(std::count_if(&part.columns[at], &part.columns[at] + part.lengths[i],
                                            [&](int j) { return j >= part.first && j <= last; }));
    others[i] = part.lengths[i] - own[i];
  }
  HYPRE_IJMatrix a = nullptr;
  HYPRE_IJMatrixCreate(MPI_COMM_WORLD, part.first, last, part.first, last, &a);
  HYPRE_IJMatrixSetObjectType(a, HYPRE_PARCSR);
  HYPRE_IJMatrixSetDiagOffdSizes(a, own.data(), others.data());
  HYPRE_IJMatrixInitialize(a);
  HYPRE_IJMatrixSetValues(a, part.count, part.lengths.data(), part.rows.data(), part.columns.data(),
                          part.values.data());
  HYPRE_IJMatrixAssemble(a);
  return a;
}

// Adds it to `all`, for the caller to destroy.
HYPRE_ParVector VectorOf(const Part& part, const std::vector<double>& values,
                         std::vector<HYPRE_IJVector>& all) {
  HYPRE_IJVector& vector = all.emplace_back();
  HYPRE_IJVectorCreate(MPI_COMM_WORLD, part.first, part.first + part.count - 1, &vector);
  HYPRE_IJVectorSetObjectType(vector, HYPRE_PARCSR);
  HYPRE_IJVectorInitialize(vector);
  HYPRE_IJVectorSetValues(vector, part.count, part.rows.data(), values.data());
  HYPRE_IJVectorAssemble(vector);
  void* object = nullptr;
  HYPRE_IJVectorGetObject(vector, &object);
  return static_cast<HYPRE_ParVector>(object);
}

HYPRE_Solver PreconditionerFor(const Settings& settings, std::vector<HYPRE_ParVector>& rotations) {
  HYPRE_Solver amg = nullptr;
  HYPRE_BoomerAMGCreate(&amg);
  HYPRE_BoomerAMGSetTol(amg, 0);
  HYPRE_BoomerAMGSetMaxIter(amg, 1);
  HYPRE_BoomerAMGSetKeepTranspose(amg, 1);
  HYPRE_BoomerAMGSetNumFunctions(amg, settings.unknowns);
  HYPRE_BoomerAMGSetStrongThreshold(amg, settings.threshold);
  HYPRE_BoomerAMGSetAggNumLevels(amg, settings.aggressive_levels);
  if (settings.smoother != 0) HYPRE_BoomerAMGSetRelaxType(amg, settings.smoother);
  if (settings.uses_rotations) {
    HYPRE_BoomerAMGSetNodal(amg, 4);
    HYPRE_BoomerAMGSetNodalDiag(amg, 1);
    HYPRE_BoomerAMGSetInterpVecVariant(amg, 2);
    HYPRE_BoomerAMGSetInterpVecQMax(amg, 4);
    HYPRE_BoomerAMGSetCycleRelaxType(amg, 8, 3);
    HYPRE_BoomerAMGSetInterpVectors(amg, static_cast<int>(rotations.size()), rotations.data());
  }
  return amg;
}

// Sets the part's x, and returns the seconds.
double Solve(const Settings& settings, Part& part, int& iterations) {
  part.x.assign(part.count, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  HYPRE_IJMatrix matrix = MatrixOf(part);
  void* object = nullptr;
  HYPRE_IJMatrixGetObject(matrix, &object);
  auto* const a = static_cast<HYPRE_ParCSRMatrix>(object);
  std::vector<HYPRE_IJVector> vectors;
  HYPRE_ParVector x = VectorOf(part, part.x, vectors), b = VectorOf(part, part.b, vectors);
  std::vector<HYPRE_ParVector> rotations;
  rotations.reserve(part.rotations.size());
  for (const std::vector<double>& motion : part.rotations)
    rotations.push_back(VectorOf(part, motion, vectors));

  HYPRE_Solver amg = PreconditionerFor(settings, rotations), cg = nullptr;
  HYPRE_ParCSRPCGCreate(MPI_COMM_WORLD, &cg);
  HYPRE_PCGSetTol(cg, 1e-8);
  HYPRE_PCGSetTwoNorm(cg, 1);
  HYPRE_PCGSetMaxIter(cg, 500);
  HYPRE_ParCSRPCGSetPrecond(cg, HYPRE_BoomerAMGSolve, HYPRE_BoomerAMGSetup, amg);
  HYPRE_ParCSRPCGSetup(cg, a, b, x);
  HYPRE_ParCSRPCGSolve(cg, a, b, x);
  HYPRE_IJVectorGetValues(vectors.front(), part.count, part.rows.data(), part.x.data());
  MPI_Barrier(MPI_COMM_WORLD);
  const double seconds = MPI_Wtime() - start;

  HYPRE_PCGGetNumIterations(cg, &iterations);
  HYPRE_ParCSRPCGDestroy(cg);
  HYPRE_BoomerAMGDestroy(amg);
  for (HYPRE_IJVector vector : vectors) HYPRE_IJVectorDestroy(vector);
  HYPRE_IJMatrixDestroy(matrix);
  return seconds;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 7) return 2;
  MPI_Init(&argc, &argv);
  HYPRE_Init();
  int rank = 0, ranks = 1, iterations = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::filesystem::path folder = argv[1];
  const Settings settings = {std::stoi(argv[2]), std::stod(argv[3]), std::stoi(argv[4]),
                             std::stoi(argv[5]), std::stoi(argv[6]) != 0};
  Part part = ReadPart(folder, settings, rank, ranks);
  const double first = Solve(settings, part, iterations),
               second = Solve(settings, part, iterations);
  std::fstream out(folder / "x", std::ios::binary | std::ios::in | std::ios::out);
  out.seekp(part.first * static_cast<int64_t>(sizeof(double)));
  out.write(reinterpret_cast<const char*>(part.x.data()),
            part.count * static_cast<int64_t>(sizeof(double)));
  if (rank == 0) std::cout << std::min(first, second) << ' ' << iterations << '\n';
  HYPRE_Finalize();
  MPI_Finalize();
}
