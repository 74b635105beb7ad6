#include "kernels/sparse/multigrid/hierarchy.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/sparse/multigrid/asymmetry.h"
#include "kernels/sparse/multigrid/block_prolongation.h"
#include "kernels/sparse/multigrid/galerkin.h"
#include "kernels/sparse/multigrid/scalar_coarsening.h"
#include "kernels/sparse/multigrid/smoother.h"
#include "kernels/sparse/multigrid/tuning.h"
#include "scheduler/device/lease.h"

namespace hetd::sparse::multigrid {
namespace {

using scheduler::ElementType;
using scheduler::Team;

// The modes by rows. One is zero where an unknown is tied to no other node, as a fixed one is.
absl::Status SetFinestModes(Team& team, const NearNullSpace& given, BlockLevel& level) {
  const BlockRows& a = level.a;
  const int64_t size = level.block_size, order = level.order();
  const int64_t count = level.mode_count;
  level.modes.resize(order * count);
  const auto is_tied = [&](int64_t node, int64_t r) {
    for (int64_t at = a.rows[node].first; at < a.rows[node].end(); ++at) {
      const double* const row = &a.values[(at * size + r) * size];
      if (a.columns[at] != node && std::any_of(row, row + size, [](double x) { return x != 0; }))
        return true;
    }
    return false;
  };
  return prepared::ForEach(team, level.nodes, a.grain(), [&](int64_t node) {
    for (int64_t r = 0, i = node * size; r < size; ++r, ++i) {
      const double weight = size == 1 || is_tied(node, r) ? 1 : 0;
      for (int64_t k = 0; k < count; ++k)
        level.modes[i * count + k] =
            weight * (given.vectors.empty() ? (k == r ? 1 : 0) : given.vectors[k * order + i]);
    }
  });
}

// A scalar prolongation has the mode's magnitudes, and the next level's vectors their inverses. So
// that those stay within the type's range, this scales the mode to 1 and raises its least elements.
std::vector<double> BoundedMode(std::vector<double> mode, ElementType type) {
  const double least = type == ElementType::kF32 ? kLeastModeInF32 : kLeastMode;
  double largest = 0;
  for (const double element : mode) largest = std::max(largest, std::abs(element));
  for (double& element : mode) {
    if (element != 0)
      element = std::copysign(std::max(std::abs(element) / largest, least), element);
  }
  return mode;
}

// Builds the stages in one type.
class Builder {
 public:
  Builder(Team& team, const BuildOptions& options, ElementType system_type, ElementType type)
      : team_(team), options_(options), system_type_(system_type), type_(type) {}

  // Whether the matrix has proved too ill-conditioned for the type. Run then stops early.
  bool needs_f64() const {
    const double max_condition =
        options_.must_be_linear ? kMaxConditionForLinearity : kMaxConditionInF32;
    return type_ != system_type_ && (found_.condition > max_condition || has_wide_range_);
  }

  template <typename T>
  absl::StatusOr<Hierarchy> Run(const SlicedRows<T>& a, const NearNullSpace& modes) {
    const auto count = static_cast<int>(modes.vectors.empty() ? modes.block_size
                                                              : std::ssize(modes.vectors) / a.rows);
    if (modes.block_size == 1 && count == 1) {
      HETD_ASSIGN_OR_RETURN(ScalarLevel level,
                            ScalarLevel::Finest(team_, a, BoundedMode(modes.vectors, type_)));
      return Descend(std::move(level));
    }
    HETD_ASSIGN_OR_RETURN(BlockRows blocks, ToBlockRows(team_, a, modes.block_size));
    BlockLevel level(std::move(blocks), count);
    HETD_RETURN_IF_ERROR(SetFinestModes(team_, modes, level));
    return Descend(std::move(level));
  }

 private:
  // Here and below, L is ScalarLevel or BlockLevel.
  template <typename L>
  absl::StatusOr<Hierarchy> Descend(L level) {
    HETD_RETURN_IF_ERROR(Invert(level));
    HETD_RETURN_IF_ERROR(PackEntry(level));
    while (!MustStop()) {
      if (level.order() <= kCoarsestOrder) {
        HETD_RETURN_IF_ERROR(AddDirectStage(level));
        break;
      }
      HETD_ASSIGN_OR_RETURN(std::optional<L> coarse, AddStage(std::move(level)));
      if (!coarse) break;
      level = *std::move(coarse);
    }
    hierarchy_.overcorrection = options_.is_symmetric ? kOvercorrection : 1;
    hierarchy_.is_indefinite = found_.is_indefinite();
    if (MustStop()) hierarchy_.stages.clear();
    return std::move(hierarchy_);
  }

  bool MustStop() const {
    return needs_f64() || (options_.must_be_definite && found_.is_indefinite());
  }

  template <typename L>
  absl::Status Invert(L& level) {
    HETD_ASSIGN_OR_RETURN(const Definiteness found, InvertDiagonal(team_, options_.noise, level));
    found_.Add(found);
    return absl::OkStatus();
  }

  absl::Status PackEntry(const Level& level) {
    using Range = std::pair<double, double>;
    const auto find_range = [&](int64_t first, int64_t end, Range& range) {
      range = {HUGE_VAL, 0};
      for (int64_t i = first; i < end; ++i)
        range = {std::min(range.first, level.masses[i]), std::max(range.second, level.masses[i])};
    };
    HETD_ASSIGN_OR_RETURN(
        const auto ranges,
        prepared::MapChunks<Range>(team_, level.order(), prepared::kChunkElements, find_range));
    const int low = std::ilogb(std::ranges::min(ranges, {}, &Range::first).first);
    const int high = std::ilogb(std::ranges::max(ranges, {}, &Range::second).second);
    has_wide_range_ = high - low > kMaxExponentsInF32;
    hierarchy_.scale = std::ldexp(1.0, -(low + high) / 2);
    const auto inverse = absl::MakeConstSpan(level.inverse).first(level.order() * level.block_size);
    HETD_ASSIGN_OR_RETURN(hierarchy_.entry,
                          PackedMatrix::OfDiagonal(team_, level.block_size, inverse,
                                                   1 / hierarchy_.scale, system_type_));
    return absl::OkStatus();
  }

  // It is in the system's type, since the rounding of an inverse is amplified by κ and not its
  // root.
  template <typename L>
  absl::Status AddDirectStage(const L& level) {
    const int64_t n = level.order(), size = level.block_size;
    std::vector<double> whole(n * n);
    for (int64_t i = 0; i < n; ++i)
      level.a.ForEachIn(i, [&](int64_t j, double value) { whole[i * n + j] += value; });
    std::vector<double> inverse = whole;
    // A null vector gathers the rounding errors of all the unknowns.
    const double spread = options_.is_singular ? 4.0 * n : std::sqrt(n);
    found_.Add(InvertDense(static_cast<int>(n), inverse.data(), level.masses.data(),
                           spread * options_.noise));
    if (options_.is_symmetric && options_.is_singular)
      RemoveNullSpace(n, whole.data(), level.masses.data(), inverse.data());
    BlockRows dense = BlockRows::WithRoom(1, 1, n, n, n * n);
    dense.entries = n * n;
    for (int64_t i = 0; i < n; ++i) {
      dense.rows[i] = {i * n, n};
      std::iota(&dense.columns[i * n], &dense.columns[i * n] + n, 0);
      for (int64_t j = 0; j < n; j += size)
        SetBlockProduct(1, size, size, &inverse[i * n + j], &level.diagonal[j * size],
                        &dense.values[i * n + j]);
    }
    HETD_ASSIGN_OR_RETURN(hierarchy_.stages.emplace_back().a,
                          PackedMatrix::Of(team_, nullptr, dense, nullptr, system_type_));
    return absl::OkStatus();
  }

  // Returns the next level, if there is one.
  template <typename L>
  absl::StatusOr<std::optional<L>> AddStage(L level) {
    const bool is_finest = hierarchy_.stages.empty();
    Hierarchy::Stage& stage = hierarchy_.stages.emplace_back();
    HETD_ASSIGN_OR_RETURN(stage.a, PackScaled(level));
    HETD_ASSIGN_OR_RETURN(const double radius,
                          BoundSpectrum(team_, level, stage.a, options_.is_symmetric));
    stage.weights =
        SmootherWeights(radius, is_finest ? kFineDegree : kCoarseDegree, options_.is_symmetric);

    HETD_ASSIGN_OR_RETURN(std::optional<Prolongation> transfer,
                          FindTransfer(level, radius, is_finest));
    if (!transfer) return std::nullopt;
    HETD_ASSIGN_OR_RETURN(const BlockRows r, Transposed(team_, transfer->p));
    absl::StatusOr<L> coarse = GalerkinProduct(team_, r, level, transfer->p);
    hierarchy_.has_stalled = absl::IsResourceExhausted(coarse.status());
    if (hierarchy_.has_stalled) return std::nullopt;
    HETD_RETURN_IF_ERROR(coarse.status());
    // Each matrix goes as soon as it can, to keep down the peak of memory.
    const LargeVector<double> diagonal = L(std::move(level)).diagonal;
    coarse->modes = std::move(transfer->coarse_modes);
    HETD_RETURN_IF_ERROR(Invert(*coarse));
    HETD_ASSIGN_OR_RETURN(stage.prolongation,
                          PackedMatrix::Of(team_, nullptr, transfer->p, nullptr, type_));
    transfer.reset();
    HETD_ASSIGN_OR_RETURN(stage.restriction, PackedMatrix::Of(team_, coarse->inverse.data(), r,
                                                              diagonal.data(), type_));
    return *std::move(coarse);
  }

  absl::StatusOr<PackedMatrix> PackScaled(const ScalarLevel& level) {
    return PackedMatrix::Of(team_, level.inverse.data(), level.a, type_);
  }
  absl::StatusOr<PackedMatrix> PackScaled(const BlockLevel& level) {
    return PackedMatrix::Of(team_, level.inverse.data(), level.a, nullptr, type_);
  }

  template <typename L>
  absl::StatusOr<std::optional<Prolongation>> FindTransfer(const L& level, double radius,
                                                           bool is_finest) {
    const double strength = level.mode_count > 1 || level.block_size > 1 ? kBlockStrength
                            : is_finest                                  ? kFineStrength
                                                                         : kCoarseStrength;
    HETD_ASSIGN_OR_RETURN(const auto links, MeasureLinks(team_, level, strength));
    HETD_ASSIGN_OR_RETURN(const Aggregates aggregates, Aggregate(team_, links));
    hierarchy_.has_stalled = static_cast<double>(aggregates.count * level.mode_count) >
                                 kMaxKept * static_cast<double>(level.order()) ||
                             std::ssize(hierarchy_.stages) == kMaxLevels;
    if (aggregates.count == 0 || hierarchy_.has_stalled) return std::nullopt;
    const double asymmetry = options_.is_symmetric ? 0 : AsymmetryOf(level) / kMaxAsymmetry;
    const double step = std::max(1 - asymmetry * asymmetry, 0.0) * kProlongationStep / radius;
    return SmoothProlongation(team_, level, links, aggregates, step);
  }

  Team& team_;
  const BuildOptions& options_;
  const ElementType system_type_, type_;
  Hierarchy hierarchy_;
  Definiteness found_;
  bool has_wide_range_ = false;
};

template <typename T>
absl::StatusOr<Hierarchy> BuildInNarrowestType(Team& team, const SlicedRows<T>& a,
                                               const BuildOptions& options,
                                               const NearNullSpace& modes) {
  constexpr ElementType kSystemType = sizeof(T) == 4 ? ElementType::kF32 : ElementType::kF64;
  for (ElementType type = ElementType::kF32;; type = ElementType::kF64) {
    Builder builder(team, options, kSystemType, type);
    absl::StatusOr<Hierarchy> hierarchy = builder.Run(a, modes);
    if (!hierarchy.ok() || !builder.needs_f64()) return hierarchy;
  }
}

}  // namespace

std::vector<std::shared_ptr<scheduler::Buffer>> Hierarchy::buffers() const {
  std::vector<std::shared_ptr<scheduler::Buffer>> all;
  const auto add = [&](const PackedMatrix& m) {
    all.insert(all.end(), {m.slices, m.offsets, m.values});
  };
  add(entry);
  for (const Stage& stage : stages) {
    add(stage.a);
    if (stage.restriction) add(*stage.restriction);
    if (stage.prolongation) add(*stage.prolongation);
  }
  return all;
}

template <typename T>
absl::StatusOr<Hierarchy> BuildHierarchy(Team& team, const SlicedRows<T>& a,
                                         const BuildOptions& options) {
  // The matrices in f64 are freed as the levels go by. They peak at about this much.
  std::shared_ptr<void> charge;
  if (team.lease() != nullptr) {
    HETD_ASSIGN_OR_RETURN(charge, team.lease()->ChargeMemory(28 * a.stored() + 64 * a.rows));
  }
  HETD_ASSIGN_OR_RETURN(Hierarchy hierarchy, BuildInNarrowestType(team, a, options, options.modes));
  const auto& [block_size, vectors] = options.modes;
  if (!hierarchy.has_stalled || hierarchy.stages.size() > 1 || block_size > 1 ||
      std::ssize(vectors) <= a.rows) {
    return hierarchy;
  }
  // A narrow stencil's aggregates are too small for several vectors, and one is better than none.
  hierarchy = {};
  const NearNullSpace first = {.block_size = 1,
                               .vectors = {vectors.begin(), vectors.begin() + a.rows}};
  return BuildInNarrowestType(team, a, options, first);
}

template absl::StatusOr<Hierarchy> BuildHierarchy(Team&, const SlicedRows<float>&,
                                                  const BuildOptions&);
template absl::StatusOr<Hierarchy> BuildHierarchy(Team&, const SlicedRows<double>&,
                                                  const BuildOptions&);

}  // namespace hetd::sparse::multigrid
