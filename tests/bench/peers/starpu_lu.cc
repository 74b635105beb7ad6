// hetd-bench-starpu N TILE LIBRARY: the graph of lu_graph.h in StarPU, as a Timekeeper.
//
// The tasks call LIBRARY's BLAS and LAPACK, or do nothing if that argument is empty. The request
// "stream" lets the workers start with the first task, and "batch" submits every task first.
#include <starpu.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/shared_library.h"
#include "base/status_macros.h"
#include "tests/bench/lu_graph.h"
#include "tests/bench/timekeeper.h"
#include "tests/bench/workloads.h"

namespace hetd::bench {
namespace {

struct Tile {
  explicit Tile(void* buffer)
      : data(reinterpret_cast<double*>(STARPU_MATRIX_GET_PTR(buffer))),  // NOLINT: it is a pointer.
        rows(STARPU_MATRIX_GET_NX(buffer)),
        cols(STARPU_MATRIX_GET_NY(buffer)) {}

  double* data;
  int rows;
  int cols;
};

// What every task gets as its argument.
struct Context {
  using Int = const int*;
  using Real = const double*;
  using Letter = const char*;

  void (*getrf)(Int, Int, double*, Int, int*, int*) = nullptr;
  void (*trsm)(Letter, Letter, Letter, Letter, Int, Int, Real, Real, Int, double*, Int, size_t,
               size_t, size_t, size_t) = nullptr;
  void (*gemm)(Letter, Letter, Int, Int, Int, Real, Real, Int, Real, Int, Real, double*, Int,
               size_t, size_t) = nullptr;

  struct alignas(128) Counter {
    int64_t tasks = 0;
  };
  std::array<Counter, STARPU_NMAXWORKERS> by_worker;
};

// The tile that a task updates comes first.
template <LuKernel kKernel>
void RunTask(void** buffers, void* argument) {
  auto& context = *static_cast<Context*>(argument);
  ++context.by_worker[starpu_worker_get_id()].tasks;
  if (context.gemm == nullptr) return;
  const double one = 1, minus_one = -1;
  const Tile c(buffers[0]);
  if constexpr (kKernel == LuKernel::kGetrf) {
    std::vector<int> pivots(c.rows);  // The matrix is such that no rows are exchanged.
    int info = 0;
    context.getrf(&c.rows, &c.cols, c.data, &c.rows, pivots.data(), &info);
  } else if constexpr (kKernel == LuKernel::kGemm) {
    const Tile a(buffers[1]), b(buffers[2]);
    context.gemm("N", "N", &c.rows, &c.cols, &a.cols, &minus_one, a.data, &a.rows, b.data, &b.rows,
                 &one, c.data, &c.rows, 1, 1);
  } else {
    constexpr bool kIsLower = kKernel == LuKernel::kSolveLower;
    const Tile lu(buffers[1]);
    context.trsm(kIsLower ? "L" : "R", kIsLower ? "L" : "U", "N", kIsLower ? "U" : "N", &c.rows,
                 &c.cols, &one, lu.data, &lu.rows, c.data, &c.rows, 1, 1, 1, 1);
  }
}

starpu_codelet MakeCodelet(starpu_cpu_func_t function, int tiles) {
  starpu_codelet codelet;
  starpu_codelet_init(&codelet);
  codelet.cpu_funcs[0] = function;
  codelet.nbuffers = tiles;
  for (int i = 0; i < tiles; ++i) codelet.modes[i] = i == 0 ? STARPU_RW : STARPU_R;
  return codelet;
}

// Each tile is contiguous and in huge pages, which suits the BLAS best. StarPU must have started,
// and be paused between turns so that its workers do not spin.
class Factorisation {
 public:
  Factorisation(int64_t n, int64_t tile, const Context& context)
      : a_(LuMatrix(n)), tile_(tile), grid_((n + tile - 1) / tile), context_(context) {
    handles_.resize(grid_ * grid_);
    for (int64_t j = 0; j < grid_; ++j) {
      for (int64_t i = 0; i < grid_; ++i) {
        starpu_matrix_data_register(&Handle(i, j), STARPU_MAIN_RAM,
                                    reinterpret_cast<uintptr_t>(Data(i, j)), Edge(i), Edge(i),
                                    Edge(j), sizeof(double));
      }
    }
  }

  absl::StatusOr<double> Time(bool submits_first) {
    ForEachColumn([&](double* in_tile, int64_t at, int64_t count) {
      std::copy_n(&a_.values[at], count, in_tile);
    });
    context_.by_worker = {};
    Settle();
    if (!submits_first) starpu_resume();
    const Stopwatch watch;
    bool was_refused = false;
    ForEachLuTask(grid_, [&](LuKernel kernel, int64_t k, int64_t i, int64_t j) {
      starpu_task* const task = starpu_task_create();
      task->cl = &codelets_[static_cast<size_t>(kernel)];
      task->cl_arg = &context_;
      task->handles[0] = Handle(i, j);
      task->handles[1] = Handle(kernel == LuKernel::kGemm ? i : k, k);
      task->handles[2] = Handle(k, j);
      was_refused |= starpu_task_submit(task) != 0;
    });
    if (submits_first) starpu_resume();
    starpu_task_wait_for_all();
    const double seconds = watch.seconds();
    starpu_pause();
    if (was_refused) return absl::InternalError("StarPU refused a task");
    HETD_RETURN_IF_ERROR(Check());
    return seconds;
  }

 private:
  int64_t Edge(int64_t i) const { return std::min(tile_, a_.rows - i * tile_); }
  double* Data(int64_t i, int64_t j) const { return &tiles_[(i + j * grid_) * tile_ * tile_]; }
  starpu_data_handle_t& Handle(int64_t i, int64_t j) { return handles_[i + j * grid_]; }

  // Gives each column of each tile, its place in the plain matrix, and its length.
  template <typename Visit>
  void ForEachColumn(const Visit& visit) const {
    for (int64_t column = 0; column < a_.cols; ++column) {
      for (int64_t i = 0; i < grid_; ++i) {
        visit(Data(i, column / tile_) + column % tile_ * Edge(i), i * tile_ + column * a_.rows,
              Edge(i));
      }
    }
  }

  absl::Status Check() const {
    int64_t tasks = 0;
    for (const Context::Counter& counter : context_.by_worker) tasks += counter.tasks;
    if (tasks != LuTaskCount(grid_)) return absl::InternalError("not every task ran");
    if (context_.gemm == nullptr) return absl::OkStatus();
    ForEachColumn([&](const double* in_tile, int64_t at, int64_t count) {
      std::copy_n(in_tile, count, &factors_[at]);
    });
    return CheckFactors("StarPU's", a_, factors_.get(), /*pivots=*/{});
  }

  const test::Dense a_;
  const int64_t tile_;
  const int64_t grid_;
  const HugeArray tiles_ = AllocateHuge(grid_ * grid_ * tile_ * tile_);
  const HugeArray factors_ = AllocateHuge(a_.rows * a_.cols);
  Context context_;
  std::array<starpu_codelet, 4> codelets_ = {
      MakeCodelet(RunTask<LuKernel::kGetrf>, 1), MakeCodelet(RunTask<LuKernel::kSolveLower>, 2),
      MakeCodelet(RunTask<LuKernel::kSolveUpper>, 2), MakeCodelet(RunTask<LuKernel::kGemm>, 3)};
  std::vector<starpu_data_handle_t> handles_;
};

absl::Status Serve(const std::vector<std::string>& arguments) {
  int64_t n = 0, tile = 0;
  if (arguments.size() != 3 || !absl::SimpleAtoi(arguments[0], &n) ||
      !absl::SimpleAtoi(arguments[1], &tile) || n <= 0 || tile <= 0) {
    return absl::InvalidArgumentError("it takes an order, a tile and a library");
  }
  Context context;
  if (!arguments[2].empty()) {
    HETD_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(arguments[2]));
    HETD_RETURN_IF_ERROR(library.Bind("dgetrf_", context.getrf));
    HETD_RETURN_IF_ERROR(library.Bind("dtrsm_", context.trsm));
    HETD_RETURN_IF_ERROR(library.Bind("dgemm_", context.gemm));
  }
  if (starpu_init(nullptr) != 0) return absl::InternalError("StarPU did not start");
  starpu_pause();
  Factorisation factorisation(n, tile, context);
  return AnswerRequests(
      [&](const std::string& request) { return factorisation.Time(request == "batch"); });
}

}  // namespace
}  // namespace hetd::bench

int main(int argc, char** argv) {
  const absl::Status status = hetd::bench::Serve({argv + 1, argv + argc});
  std::cerr << "hetd-bench-starpu: " << status.message() << '\n';
  return 1;
}
