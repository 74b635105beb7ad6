#include "kernels/sparse/multigrid/hierarchy.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/sparse/multigrid/galerkin.h"
#include "kernels/sparse/multigrid/prolongation.h"
#include "kernels/sparse/multigrid/smoother.h"
#include "kernels/sparse/multigrid/tuning.h"
#include "scheduler/device/lease.h"

namespace hetd::sparse::multigrid {
namespace {

using scheduler::ElementType;
using scheduler::Team;

// The modes by rows. One is zero where an unknown is tied to no other node, as a fixed one is.
absl::Status SetFinestModes(Team& team, const NearNullSpace& given, Level& level) {
  const BlockRows& a = level.a;
  const int64_t size = level.block_size(), order = level.order();
  const int64_t count = given.vectors.empty() ? size : std::ssize(given.vectors) / order;
  level.mode_count = static_cast<int>(count);
  level.modes.resize(order * count);
  const auto is_tied = [&](int64_t node, int64_t r) {
    for (int64_t at = a.rows[node].first; at < a.rows[node].end(); ++at) {
      const double* const row = &a.values[(at * size + r) * size];
      if (a.columns[at] != node && std::any_of(row, row + size, [](double x) { return x != 0; }))
        return true;
    }
    return false;
  };
  return prepared::ForEach(team, level.nodes(), a.grain(), [&](int64_t node) {
    for (int64_t r = 0, i = node * size; r < size; ++r, ++i) {
      const double weight = size == 1 || is_tied(node, r) ? 1 : 0;
      for (int64_t k = 0; k < count; ++k)
        level.modes[i * count + k] =
            weight * (given.vectors.empty() ? (k == r ? 1 : 0) : given.vectors[k * order + i]);
    }
  });
}

// Builds the stages in one type.
class Builder {
 public:
  Builder(Team& team, const BuildOptions& options, ElementType system_type, ElementType type)
      : team_(team), options_(options), system_type_(system_type), type_(type) {}

  // Whether the matrix has proved too ill-conditioned for the type. Run then stops early.
  bool needs_f64() const {
    return type_ != system_type_ && (found_.condition > kMaxConditionInF32 || has_wide_range_);
  }

  absl::StatusOr<Hierarchy> Run(BlockRows a) {
    Level level = {.a = std::move(a)};
    HETD_RETURN_IF_ERROR(SetFinestModes(team_, options_.modes, level));
    HETD_RETURN_IF_ERROR(Invert(level));
    HETD_RETURN_IF_ERROR(PackEntry(level));
    while (!MustStop()) {
      if (level.order() <= kCoarsestOrder) {
        HETD_RETURN_IF_ERROR(AddDirectStage(level));
        break;
      }
      HETD_ASSIGN_OR_RETURN(std::optional<Level> coarse, AddStage(std::move(level)));
      if (!coarse) break;
      level = *std::move(coarse);
    }
    hierarchy_.is_indefinite = found_.is_indefinite();
    if (MustStop()) hierarchy_.stages.clear();
    return std::move(hierarchy_);
  }

 private:
  bool MustStop() const {
    return needs_f64() || (options_.must_be_definite && found_.is_indefinite());
  }

  absl::Status Invert(Level& level) {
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
    HETD_ASSIGN_OR_RETURN(hierarchy_.entry,
                          PackedMatrix::OfDiagonal(team_, level.block_size(), level.inverse,
                                                   1 / hierarchy_.scale, system_type_));
    return absl::OkStatus();
  }

  // It is in the system's type, since the rounding of an inverse is amplified by κ and not its
  // root.
  absl::Status AddDirectStage(const Level& level) {
    const int64_t n = level.order(), size = level.block_size();
    const BlockRows& a = level.a;
    std::vector<double> whole(n * n);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t at = a.rows[i / size].first; at < a.rows[i / size].end(); ++at) {
        for (int64_t c = 0; c < size; ++c)
          whole[i * n + a.columns[at] * size + c] += a.values[(at * size + i % size) * size + c];
      }
    }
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
  absl::StatusOr<std::optional<Level>> AddStage(Level level) {
    const bool is_finest = hierarchy_.stages.empty();
    Hierarchy::Stage& stage = hierarchy_.stages.emplace_back();
    HETD_ASSIGN_OR_RETURN(stage.a,
                          PackedMatrix::Of(team_, level.inverse.data(), level.a, nullptr, type_));
    HETD_ASSIGN_OR_RETURN(const double radius,
                          BoundSpectrum(team_, level, stage.a, options_.is_symmetric));
    stage.weights = SmootherWeights(radius, kSmootherDegree, options_.is_symmetric);

    HETD_ASSIGN_OR_RETURN(std::optional<Transfer> transfer, FindTransfer(level, radius, is_finest));
    if (!transfer) return std::nullopt;
    HETD_ASSIGN_OR_RETURN(const BlockRows r, Transposed(team_, transfer->p));
    absl::StatusOr<Level> coarse = GalerkinProduct(team_, r, level, transfer->p);
    hierarchy_.has_stalled = absl::IsResourceExhausted(coarse.status());
    if (hierarchy_.has_stalled) return std::nullopt;
    HETD_RETURN_IF_ERROR(coarse.status());
    level.a = {};  // Each matrix goes as soon as it can, to keep down the peak of memory.
    coarse->modes = std::move(transfer->coarse_modes);
    HETD_RETURN_IF_ERROR(Invert(*coarse));
    HETD_ASSIGN_OR_RETURN(stage.prolongation,
                          PackedMatrix::Of(team_, nullptr, transfer->p, nullptr, type_));
    transfer.reset();
    HETD_ASSIGN_OR_RETURN(stage.restriction, PackedMatrix::Of(team_, coarse->inverse.data(), r,
                                                              level.diagonal.data(), type_));
    return *std::move(coarse);
  }

  struct Transfer {
    BlockRows p;
    LargeVector<double> coarse_modes;
  };

  absl::StatusOr<std::optional<Transfer>> FindTransfer(const Level& level, double radius,
                                                       bool is_finest) {
    const double strength = level.mode_count > 1 || level.block_size() > 1 ? kBlockStrength
                            : is_finest                                    ? kFineStrength
                                                                           : kCoarseStrength;
    HETD_ASSIGN_OR_RETURN(const Links links, MeasureLinks(team_, level, strength));
    HETD_ASSIGN_OR_RETURN(const Aggregates aggregates, Aggregate(team_, level.a, links));
    hierarchy_.has_stalled = static_cast<double>(aggregates.count * level.mode_count) >
                                 kMaxKept * static_cast<double>(level.order()) ||
                             std::ssize(hierarchy_.stages) == kMaxLevels;
    if (aggregates.count == 0 || hierarchy_.has_stalled) return std::nullopt;
    HETD_ASSIGN_OR_RETURN(Factors factors, FactorModes(team_, level, aggregates));
    HETD_ASSIGN_OR_RETURN(
        BlockRows p, SmoothProlongation(team_, level, links, aggregates, factors,
                                        ProlongationStep(level.a, radius, options_.is_symmetric)));
    return Transfer{std::move(p), std::move(factors.r)};
  }

  Team& team_;
  const BuildOptions& options_;
  const ElementType system_type_, type_;
  Hierarchy hierarchy_;
  Definiteness found_;
  bool has_wide_range_ = false;
};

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
  const int64_t entries = a.slices[(a.rows - 1) / kSlice].end_step() * kSlice;
  std::shared_ptr<void> charge;
  if (team.lease() != nullptr) {
    HETD_ASSIGN_OR_RETURN(charge, team.lease()->ChargeMemory(28 * entries + 64 * a.rows));
  }
  constexpr ElementType kSystemType = sizeof(T) == 4 ? ElementType::kF32 : ElementType::kF64;
  for (ElementType type = ElementType::kF32;; type = ElementType::kF64) {
    Builder builder(team, options, kSystemType, type);
    HETD_ASSIGN_OR_RETURN(BlockRows blocks, ToBlockRows(team, a, options.modes.block_size));
    absl::StatusOr<Hierarchy> hierarchy = builder.Run(std::move(blocks));
    if (!hierarchy.ok() || !builder.needs_f64()) return hierarchy;
  }
}

template absl::StatusOr<Hierarchy> BuildHierarchy(Team&, const SlicedRows<float>&,
                                                  const BuildOptions&);
template absl::StatusOr<Hierarchy> BuildHierarchy(Team&, const SlicedRows<double>&,
                                                  const BuildOptions&);

}  // namespace hetd::sparse::multigrid
