#include "kernels/sparse/algorithms.h"

#include "base/status_macros.h"
#include "kernels/sparse/solver.h"
#include "scheduler/placement/machine.h"

namespace hetd::sparse {
namespace {

using scheduler::Call;
using scheduler::ElementType;
using scheduler::Kernel;
using scheduler::Machine;
using scheduler::Scalar;
using enum scheduler::Access;

// Every request begins with the matrix, then what it reads, then what it computes.
enum TileAt : uint8_t { kTable, kUnits, kSteps, kGiven, kSought, kDiagonal, kWork, kOutcome };
enum ScalarAt : uint8_t {
  kTolerance,
  kIterationLimit,
  kJacobi,
  kContrast,
  kSingular,
  kKeepsIterate
};

SlicedMatrix MatrixOf(const Call& call) {
  return {call.tile(kTable), call.tile(kUnits), call.tile(kSteps), call.tile(kSought).rows(),
          call.tile(kGiven).rows()};
}

absl::Status CheckProduct(Call& call) {
  const SlicedMatrix a = MatrixOf(call);
  const ElementType type = IsReal(a.values.type()) ? a.values.type() : ElementType::kF64;
  HETD_RETURN_IF_ERROR(CheckCompact(call, kSteps, type, kSlice, a.values.cols()));
  HETD_RETURN_IF_ERROR(CheckCompact(call, kGiven, type, a.cols, 1));
  HETD_RETURN_IF_ERROR(CheckCompact(call, kSought, type, a.rows, 1));
  HETD_RETURN_IF_ERROR(
      CheckCompact(call, kUnits, ElementType::kI32, Slice::kUnitWords, a.offsets.cols()));
  return CheckCompact(call, kTable, ElementType::kI32, Slice::kWords, (a.rows - 1) / kSlice + 1);
}

template <Method kMethod>
absl::Status CheckSolve(Call& call) {
  HETD_RETURN_IF_ERROR(CheckProduct(call));
  const ElementType type = call.tile(kSought).type();
  const int64_t n = call.tile(kSought).rows();
  HETD_RETURN_IF_ERROR(CheckCompact(call, kGiven, type, n, 1));
  HETD_RETURN_IF_ERROR(CheckCompact(call, kDiagonal, type, n, 1));
  HETD_RETURN_IF_ERROR(CheckCompact(call, kWork, type, n, WorkVectors(kMethod)));
  if (!(call.scalars[kTolerance].real() >= 0) || call.scalars[kIterationLimit].integer() < 0) {
    return absl::InvalidArgumentError("the tolerance and the most iterations cannot be negative");
  }
  return CheckCompact(call, kOutcome, ElementType::kF64, 2, 1);
}

template <Method kMethod>
const Kernel* DeclareSolver(const char* name) {
  return new Kernel{
      .name = name,
      .tiles = {{"slices", kRead},
                {"offsets", kRead},
                {"values", kRead},
                {"b", kRead},
                {"x", kReadWrite},
                {"inverse_diagonal", kRead},
                {"work", kReadWrite},
                {"outcome", kWrite}},
      .scalars = {{"tolerance"},
                  {"most_iterations", true},
                  {"jacobi", true},
                  {"contrast", false, Scalar::Real(0)},
                  {"singular", true, Scalar::Integer(0)},
                  {"keeps_iterate", true, Scalar::Integer(0)}},
      .check = CheckSolve<kMethod>,
      .expand = [](const Call& call, const Machine& machine) {
        const bool has_jacobi = call.scalars[kJacobi].integer() != 0;
        return Iterate(
            {kMethod, MatrixOf(call),
             has_jacobi ? std::optional(call.tile(kDiagonal)) : std::nullopt, call.tile(kGiven),
             call.tile(kSought), call.tile(kWork), call.tile(kOutcome),
             call.scalars[kTolerance].real(), call.scalars[kIterationLimit].integer(),
             call.scalars[kContrast].real(), call.scalars[kSingular].integer() != 0,
             call.scalars[kKeepsIterate].integer() != 0},
            machine);
      }};
}

}  // namespace

std::vector<const Kernel*> Algorithms() {
  static const auto& kernels = *new std::vector<const Kernel*>{
      new Kernel{.name = "spmv",
                 .tiles = {{"slices", kRead},
                           {"offsets", kRead},
                           {"values", kRead},
                           {"x", kRead},
                           {"y", kWrite}},
                 .check = CheckProduct,
                 .flops = [](const Call& call) { return 2.0 * call.tile(kSteps).rect.size(); },
                 .expand =
                     [](const Call& call, const Machine& machine) {
                       return Multiply(MatrixOf(call), call.tile(kGiven), call.tile(kSought),
                                       machine);
                     }},
      DeclareSolver<Method::kCg>("cg"), DeclareSolver<Method::kBicgstab>("bicgstab")};
  return kernels;
}

}  // namespace hetd::sparse
