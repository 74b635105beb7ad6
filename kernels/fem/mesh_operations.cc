// The operations that proto/operations/fem.toml declares for preparing a mesh and assembling on it.
// Each reads a client's plain arrays, calls the numerics, and writes the results.
#include <algorithm>
#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/fem/checks.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "kernels/fem/assembly.h"
#include "kernels/fem/declared.h"
#include "kernels/fem/problem.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::fem {
namespace {

using prepared::ElementsOf;
using prepared::HostSteps;
using prepared::Inputs;
using scheduler::ElementType;
using scheduler::Group;
using scheduler::Machine;
using scheduler::Operand;
using scheduler::Scalar;
using scheduler::TaskStream;
using enum scheduler::Access;

// Cuts the arrays of all cells into those of each block.
absl::StatusOr<std::vector<BlockArrays>> ReadBlocks(const PrepareMeshArgs& args) {
  const absl::Span<const int64_t> table = ElementsOf<const int64_t>(args.blocks);
  absl::Span<const int32_t> nodes = ElementsOf<const int32_t>(args.nodes);
  absl::Span<const int32_t> sets = ElementsOf<const int32_t>(args.sets);
  absl::Span<const int64_t> tags = ElementsOf<const int64_t>(args.tags);
  const auto take = [](auto& rest, int64_t count) {
    return std::exchange(rest, rest.subspan(count)).first(count);
  };
  std::vector<BlockArrays> blocks(table.size() / 4);
  for (size_t i = 0; i < blocks.size(); ++i) {
    std::array<int64_t, 4> column;
    std::copy_n(&table[4 * i], 4, column.begin());
    const auto [type, cells, has_sets, has_tags] = column;
    const absl::StatusOr<const Element*> element = CheckCellType(type);
    if (!element.ok()) return WithContext(absl::StrFormat("blocks[%d]", i), element.status());
    const int64_t nodes_each = (*element)->nodes;
    if (cells < 0 || cells > std::ssize(nodes) / nodes_each ||
        (has_sets != 0 && cells > std::ssize(sets)) ||
        (has_tags != 0 && cells > std::ssize(tags))) {
      return absl::InvalidArgumentError(
          absl::StrFormat("blocks[%d]: the arrays do not hold its %d cells", i, cells));
    }
    blocks[i] = {*element, take(nodes, cells * nodes_each), take(sets, has_sets != 0 ? cells : 0),
                 take(tags, has_tags != 0 ? cells : 0)};
  }
  if (nodes.empty() && sets.empty() && tags.empty()) return blocks;
  return absl::InvalidArgumentError("the arrays hold more cells than the blocks");
}

}  // namespace

TaskStream Expand(PrepareMeshArgs args, Machine machine) {
  HostSteps steps(machine);
  std::shared_ptr<PreparedMesh> result;
  const HostSteps::Work prepare = [&](Team& team) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const std::vector<BlockArrays> blocks, ReadBlocks(args));
    HETD_ASSIGN_OR_RETURN(Mesh mesh,
                          Mesh::Create(team, ElementsOf<const double>(args.points), blocks));
    HETD_ASSIGN_OR_RETURN(result,
                          PreparedMesh::Create(team, std::move(mesh), args.separate_bodies));
    return absl::OkStatus();
  };
  const auto inputs = Inputs({args.points, args.blocks, args.nodes, args.sets, args.tags});
  co_yield Group(steps.Run(inputs, prepare));
  if (steps.ok()) {
    machine.Announce("mesh.entries", Scalar::Integer(result->entries()));
    if (!result->unglued().empty()) machine.Warn("the mesh is not glued: " + result->unglued());
  }
  co_yield steps.Keep(args.mesh_handle, result);
}

TaskStream Expand(MeshPatternArgs args, Machine machine) {
  HostSteps steps(machine);
  const HostSteps::Work write = [&](Team& team) -> absl::Status {
    const Pattern pattern = args.mesh->mesh().pattern();
    HETD_RETURN_IF_ERROR(Copy(team, pattern.starts, ElementsOf<int64_t>(args.starts).data()));
    return Copy(team, pattern.columns, ElementsOf<int32_t>(args.columns).data());
  };
  const std::vector<Operand> outputs = {{args.starts, kWrite}, {args.columns, kWrite}};
  co_yield Group(steps.Finish(outputs, write));
}

TaskStream Expand(AssembleArgs args, Machine machine) {
  HostSteps steps(machine);
  Problem problem = {args.mesh->mesh(), ElementsOf<const double>(args.coefficients)};
  Traits traits;
  const HostSteps::Work survey = [&](Team& team) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(traits, SurveyCoefficients(team, problem, args.in_f32, /*upwinds=*/true));
    return absl::OkStatus();
  };
  const auto inputs = Inputs({args.coefficients});
  co_yield Group(steps.Run(inputs, survey));

  const bool upwinds = args.stabilise && traits.upwinded_cells > 0;
  const Integrand integrand = {
      args.in_f32 ? ElementType::kF32 : ElementType::kF64,
      [&](int64_t cell, double* c) { problem.CoefficientsOf(cell, upwinds, c); }};
  Equations equations;
  double volume = 0;
  co_yield Group(Assemble(&steps, &problem.mesh, integrand, &equations, &volume));
  steps.Update(args.mesh->folds());
  if (steps.ok()) {
    machine.Announce("fem.volume", Scalar::Real(volume));
    machine.Announce("fem.convective_cells", Scalar::Integer(traits.upwinded_cells));
  }

  const HostSteps::Work write = [&](Team& team) -> absl::Status {
    std::ranges::copy(equations.rhs, ElementsOf<double>(args.rhs).begin());
    return Copy<double>(team, equations.values, ElementsOf<double>(args.values).data());
  };
  const std::vector<Operand> outputs = {{args.values, kWrite}, {args.rhs, kWrite}};
  co_yield Group(steps.Finish(outputs, write));
}

TaskStream Expand(AddElementsArgs args, Machine machine) {
  HostSteps steps(machine);
  const HostSteps::Work add = [&](Team& team) -> absl::Status {
    const Mesh& mesh = args.mesh->mesh();
    HETD_RETURN_IF_ERROR(args.mesh->folds());
    const absl::Span<const Block> blocks = mesh.blocks();
    const Block* const block = std::ranges::find(blocks, args.block, &Block::index);
    if (block == blocks.end() || args.loads.rows() != block->nodes_each ||
        args.loads.cols() != block->size()) {
      return absl::InvalidArgumentError("the integrals are of another mesh");
    }
    return AddElements(team, mesh,
                       {block->first, args.matrices, args.loads, args.volumes, block->places},
                       {ElementsOf<double>(args.values), ElementsOf<double>(args.rhs),
                        ElementsOf<double>(args.volume).data()});
  };
  const std::vector<Operand> operands = {{args.matrices, kRead}, {args.loads, kRead},
                                         {args.volumes, kRead},  {args.values, kReadWrite},
                                         {args.rhs, kReadWrite}, {args.volume, kReadWrite}};
  co_yield Group(steps.Finish(operands, add));
}

}  // namespace hetd::fem
