// The Krylov methods on an operator and a preconditioner that they have never heard of, and what
// fusion makes of them.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/sparse/fusion.h"
#include "kernels/sparse/stopping.h"
#include "tests/scheduler/rig.h"
#include "tests/support/status_matchers.h"

namespace hetd::sparse {
namespace {

using prepared::ElementsOf;
using prepared::HostSteps;
using scheduler::TaskStream;
using scheduler::Tile;

constexpr int64_t kNodes = 301, kUnknowns = 2 * kNodes;
using Block = std::array<std::array<double, 2>, 2>;

// Of node i with itself. The two unknowns are tied more strongly than any two nodes.
Block OwnBlock(int64_t i) {
  const double tie = 10 + 7 * static_cast<double>(i % 11);
  return {{{4 + tie, -tie}, {-tie, 4 + tie}}};
}
constexpr Block kNextBlock = {{{-1, 0.25}, {-0.125, -1}}};

// A block-tridiagonal matrix that is never stored. Unless it drifts, it is symmetric.
double Entry(int64_t row, int64_t col, double drift) {
  const int64_t node = row / 2, other = col / 2;
  if (node == other) return OwnBlock(node)[row % 2][col % 2];
  return other > node ? (1 - drift) * kNextBlock[row % 2][col % 2] : kNextBlock[col % 2][row % 2];
}

// Calls visit(column) on the row's entries.
void ForEachColumn(int64_t row, const auto& visit) {
  const int64_t first = std::max<int64_t>(row / 2 * 2 - 2, 0);
  for (int64_t col = first; col < std::min(row / 2 * 2 + 4, kUnknowns); ++col) visit(col);
}

// A task that sets each element of `out` from its row and all of `in`.
TaskStream MapRows(HostSteps& steps, const std::vector<Tile>& inputs, Tile out,
                   const std::function<double(int64_t)>& element) {
  std::vector<scheduler::Operand> operands = {{out, scheduler::Access::kWrite}};
  for (const Tile& input : inputs) operands.push_back({input});
  return steps.Run(operands, [=](scheduler::Team&) {
    for (int64_t row = 0; row < kUnknowns; ++row) ElementsOf<double>(out)[row] = element(row);
    return absl::OkStatus();
  });
}

class BlockStencil final : public Operator {
 public:
  BlockStencil(HostSteps& steps, double drift) : steps_(steps), drift_(drift) {
    for (const int64_t nodes : {int64_t{101}, kNodes - 101}) AddBlock(blocks_, 2 * nodes);
  }

  const std::vector<RowBlock>& blocks() const override { return blocks_; }

  TaskStream Apply(Tile x, Tile y) override {
    return MapRows(steps_, {x}, y, [this, x](int64_t row) { return RowTimes(row, x); });
  }
  TaskStream Residual(Tile b, Tile x, Tile r) override {
    return MapRows(steps_, {b, x}, r, [this, b, x](int64_t row) {
      return ElementsOf<double>(b)[row] - RowTimes(row, x);
    });
  }
  TaskStream Magnitudes(Tile x, Tile y) override {
    return MapRows(steps_, {x}, y, [this, x](int64_t row) { return RowTimes(row, x, true); });
  }

 private:
  long double RowTimes(int64_t row, const Tile& x, bool by_magnitudes = false) const {
    long double sum = 0;
    ForEachColumn(row, [&](int64_t col) {
      const long double term = 1.0L * Entry(row, col, drift_) * ElementsOf<double>(x)[col];
      sum += by_magnitudes ? std::abs(term) : term;
    });
    return sum;
  }

  HostSteps& steps_;
  const double drift_;
  std::vector<RowBlock> blocks_;
};

class BlockJacobi final : public LinearMap {
 public:
  explicit BlockJacobi(HostSteps& steps) : steps_(steps) {}

  TaskStream Apply(Tile r, Tile z) override {
    return MapRows(steps_, {r}, z, [r](int64_t row) {
      const Block d = OwnBlock(row / 2);
      const int64_t i = row % 2, j = 1 - i;
      return (d[j][j] * ElementsOf<double>(r)[row] - d[i][j] * ElementsOf<double>(r)[row ^ 1]) /
             (d[0][0] * d[1][1] - d[0][1] * d[1][0]);
    });
  }

 private:
  HostSteps& steps_;
};

enum class Inverse : uint8_t { kNone, kOfDiagonal, kOfBlocks };

struct BlockTrial {
  const Method* method;
  double drift;
  Inverse inverse;
  Tile vectors;  // b, x and the inverse of the diagonal.
  Outcome outcome;
  absl::Status failure;
};

TaskStream SolveTrial(BlockTrial* trial, scheduler::Machine machine) {
  HostSteps steps(machine);
  BlockStencil a(steps, trial->drift);
  BlockJacobi blocks(steps);
  Preconditioner m;
  if (trial->inverse == Inverse::kOfDiagonal) m = DiagonalScaling{trial->vectors.Cols(2, 1)};
  if (trial->inverse == Inverse::kOfBlocks) m = &blocks;
  const FusedMethod method = Fuse(*trial->method, a.can_fuse(), m);
  const auto work = AllocateWork(method, scheduler::ElementType::kF64, kUnknowns, nullptr).value();
  const Problem problem = {.method = &method,
                           .a = &a,
                           .m = m,
                           .b = trial->vectors.Cols(0, 1),
                           .x = trial->vectors.Cols(1, 1),
                           .work = Tile::Of(*work),
                           .tolerance = 1e-11,
                           .max_iterations = 5000,
                           .contrast = 50};
  co_yield scheduler::Group(Iterate(problem, &steps, &trial->outcome, &trial->failure));
  trial->failure.Update(steps.status());
}

// Returns the iterations that it took to find cos(i).
int64_t IterationsFor(const Method& method, double drift, Inverse inverse) {
  static BlockTrial trial;
  static const auto& algorithm = *new scheduler::Kernel{
      .name = "trial", .expand = [](const scheduler::Call&, const scheduler::Machine& machine) {
        return SolveTrial(&trial, machine);
      }};
  test::Rig rig(cpu::CpuBackend().discover({}).value());
  const auto buffer =
      scheduler::Buffer::Scratch("vectors", scheduler::ElementType::kF64, kUnknowns, 3);
  trial = {&method, drift, inverse, Tile::Of(*buffer)};
  const auto column = [&](int k) { return ElementsOf<double>(trial.vectors.Cols(k, 1)); };
  for (int64_t row = 0; row < kUnknowns; ++row) {
    ForEachColumn(row,
                  [&](int64_t col) { column(0)[row] += Entry(row, col, drift) * std::cos(col); });
    column(2)[row] = 1 / Entry(row, row, drift);
  }
  EXPECT_OK(test::OutcomeOf(rig.Run(test::Program(scheduler::Call{.kernel = &algorithm}))));
  EXPECT_OK(trial.failure);
  double error = 0;
  for (int64_t row = 0; row < kUnknowns; ++row) error += std::abs(column(1)[row] - std::cos(row));
  EXPECT_LT(error / kUnknowns, 1e-9);
  return trial.outcome.iterations;
}

TEST(KrylovTest, EachMethodSolvesThroughAnotherOperatorAndABlockPreconditioner) {
  for (const auto& [method, drift] : {std::pair(&kCg, 0.0), {&kBicgstab, 0.5}, {&kGmres, 0.5}}) {
    const int64_t with_blocks = IterationsFor(*method, drift, Inverse::kOfBlocks);
    // M⁻¹ A has a condition number of about 3, and A one of about 80.
    EXPECT_LT(with_blocks, 35);
    EXPECT_LT(2 * with_blocks, IterationsFor(*method, drift, Inverse::kOfDiagonal));
    EXPECT_LT(2 * with_blocks, IterationsFor(*method, drift, Inverse::kNone));
  }
}

// A for a product and M for a preconditioner, a digit for a pass over so many vectors, and a dot
// for a wait for sums.
std::string StepsOf(const Method& method, const Preconditioner& m) {
  const FusedMethod fused = Fuse(method, /*fuses_products=*/true, m);
  std::string text;
  for (const FusedMethod::Step& step : fused.iterations.front()) {
    if (const auto* pass = std::get_if<FusedMethod::PassStep>(&step)) {
      text += std::to_string(pass->vectors.size());
    } else if (const auto* map = std::get_if<FusedMethod::MapStep>(&step)) {
      text += map->map == Recording::MapKind::kOperator ? 'A' : 'M';
    } else {
      text += '.';
    }
  }
  return text + " in " + std::to_string(fused.vectors);
}

TEST(KrylovTest, FusionLeavesNoPassOrVectorThatAHandWrittenLoopWouldSave) {
  for (const Preconditioner& m : {Preconditioner(Identity()), Preconditioner(DiagonalScaling())}) {
    EXPECT_EQ(StepsOf(kCg, m), "A.2.3 in 4");
    EXPECT_EQ(StepsOf(kBicgstab, m), "A.2A.5.3 in 6");
  }
}

}  // namespace
}  // namespace hetd::sparse
