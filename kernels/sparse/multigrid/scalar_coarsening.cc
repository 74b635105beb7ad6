#include "kernels/sparse/multigrid/scalar_coarsening.h"

#include <vector>

#include "kernels/sparse/multigrid/tuning.h"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse/multigrid/scalar_coarsening.cc"
#include "hwy/foreach_target.h"
#include "kernels/sparse/multigrid/row_group.h"

HWY_BEFORE_NAMESPACE();
namespace hetd::sparse::multigrid::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

HWY_INLINE Vector ModeAt(const ScalarLevel& level, int64_t row) {
  return level.modes.empty() ? Splat(1) : Load(&level.modes[row]);
}

HWY_INLINE Vector TimesMode(const ScalarLevel& level, const RowGroup& rows, int64_t step) {
  if (level.modes.empty()) return rows.Values(step);
  return rows.Values(step) * rows.Gather(level.modes.data(), step);
}

// The factor of a row's own node, with the sign that makes a tie positive.
HWY_INLINE Vector Opposed(const ScalarLevel& level, const LargeVector<double>& factors,
                          int64_t row) {
  const Vector factor = Load(&factors[row]);
  return hn::IfThenElse(Load(&level.diagonal[row]) > Splat(0), hn::Neg(factor), factor);
}

void SetScales(int64_t first, int64_t end, ScalarLinks& links) {
  for (int64_t row = first; row < end; row += kLanes) {
    const Vector scale = hn::Sqrt(hn::Abs(Load(&links.level.inverse[row])));
    Store(hn::IfThenElse(ModeAt(links.level, row) < Splat(0), hn::Neg(scale), scale),
          &links.scales[row]);
  }
}

void SetWeights(int64_t first, int64_t end, double fraction, ScalarLinks& links) {
  const ScalarLevel& level = links.level;
  for (int64_t row = first; row < end; row += kLanes) {
    const RowGroup rows(level.a, row);
    const Vector own = Opposed(level, links.scales, row);
    Vector strongest = Splat(0), sum = Splat(0);
    for (int64_t step = 0; step < rows.steps(); ++step) {
      strongest =
          hn::Max(strongest, rows.Values(step) * own * rows.Gather(links.scales.data(), step));
      sum += hn::Abs(TimesMode(level, rows, step));
    }
    const Vector diagonal = hn::Abs(Load(&level.diagonal[row]) * ModeAt(level, row));
    const auto takes_part = hn::AndNot(sum<Splat(1 + kDominance) * diagonal,  //
                                           strongest>
                                           Splat(kLeastStrength));
    const Vector weight = Load(&links.scales[row]) / hn::Sqrt(Splat(fraction) * strongest);
    Store(hn::IfThenElseZero(takes_part, weight), &links.weights[row]);
  }
}

void MarkStrong(int64_t first, int64_t end, ScalarLinks& links) {
  const SlicedRows<double>& a = links.level.a;
  for (int64_t row = first; row < end; row += kLanes) {
    const RowGroup rows(a, row);
    const Vector own = Opposed(links.level, links.weights, row);
    uint16_t* const masks = &links.are_strong[a.slices[row / kSlice].first_step];
    const int64_t lane = row % kSlice;
    for (int64_t step = 0; step < rows.steps(); ++step) {
      const Vector strength = rows.Values(step) * own * rows.Gather(links.weights.data(), step);
      uint8_t bits[8];
      hn::StoreMaskBits(Doubles(), strength > Splat(1), bits);
      masks[step] = (lane == 0 ? 0 : masks[step]) | bits[0] << lane;
    }
  }
}

// Rows of (I − step D⁻¹ A) Q. Each term of a row gets the aggregate that it counts for. The terms
// of one aggregate after another are then added up, in all lanes at once.
class ProlongationWriter {
 public:
  ProlongationWriter(const ScalarLinks& links, const Aggregates& aggregates, double step)
      : level_(links.level), links_(links), of_node_(aggregates.of_node.data()), step_(step) {}

  void Write(int64_t first, RowWriter& writer) {
    const RowGroup rows(level_.a, first);
    const int64_t steps = step_ == 0 ? 0 : rows.steps();
    if (std::ssize(terms_) < steps * kLanes) {
      terms_.resize(steps * kLanes);
      keys_.resize(steps * kLanes);
    }
    const Vector none = Splat(Aggregates::kNone), own = Load(of_node_ + first);
    const uint16_t* const masks = &links_.are_strong[level_.a.slices[first / kSlice].first_step];
    // Weak links count for the row's own aggregate, and so do those that find no room.
    Vector near = Splat(0), next = none;
    for (int64_t step = 0; step < steps; ++step) {
      const Vector theirs = rows.Gather(of_node_, step);
      const Vector term = hn::IfThenZeroElse(theirs == none, TimesMode(level_, rows, step));
      const uint8_t bits[8] = {static_cast<uint8_t>(masks[step] >> first % kSlice)};
      const auto is_far = hn::AndNot(theirs == own, hn::LoadMaskBits(Doubles(), bits));
      const Vector key = hn::IfThenElse(is_far, theirs, none);
      near += hn::IfThenZeroElse(is_far, term);
      next = hn::Max(next, key);
      Store(key, &keys_[step * kLanes]);
      Store(hn::IfThenElseZero(is_far, term), &terms_[step * kLanes]);
    }
    const Vector factor = Splat(-step_) * Load(&level_.inverse[first]);
    int count = 1;
    for (; count < kMaxProlongationRow && !hn::AllTrue(Doubles(), next == none); ++count) {
      Store(next, columns_[count]);
      Store(factor * Take(steps, next), values_[count]);
    }
    for (int64_t step = 0; step < steps && count == kMaxProlongationRow; ++step) {
      const auto is_left = hn::And(Load(&keys_[step * kLanes]) <= next, next > none);
      near += hn::IfThenElseZero(is_left, Load(&terms_[step * kLanes]));
    }
    Store(own, columns_[0]);
    Store(hn::MulAdd(factor, near, ModeAt(level_, first)), values_[0]);

    writer.Reserve(int64_t{kLanes} * count);
    for (int lane = 0; lane < kLanes && first + lane < level_.nodes; ++lane) {
      for (int k = 0; k < count; ++k)
        writer.AppendIfAny(static_cast<int32_t>(columns_[k][lane]), values_[k][lane]);
      writer.EndRow(first + lane);
    }
  }

 private:
  // Returns the sum of the terms that have `key`, and moves that on to the next lower one.
  HWY_INLINE Vector Take(int64_t steps, Vector& key) const {
    const Vector none = Splat(Aggregates::kNone);
    Vector sum = Splat(0), lower = none;
    for (int64_t step = 0; step < steps; ++step) {
      const Vector theirs = Load(&keys_[step * kLanes]);
      sum += hn::IfThenElseZero(theirs == key, Load(&terms_[step * kLanes]));
      lower = hn::Max(lower, hn::IfThenElse(theirs < key, theirs, none));
    }
    key = lower;
    return sum;
  }

  const ScalarLevel& level_;
  const ScalarLinks& links_;
  const int32_t* const of_node_;
  const double step_;
  std::vector<double> keys_, terms_;
  double columns_[kMaxProlongationRow][kLanes], values_[kMaxProlongationRow][kLanes];
};

void WriteProlongation(int64_t first, int64_t end, const ScalarLinks& links,
                       const Aggregates& aggregates, double step, RowWriter& writer) {
  ProlongationWriter rows(links, aggregates, step);
  for (; first < end; first += kLanes) rows.Write(first, writer);
}

}  // namespace
}  // namespace hetd::sparse::multigrid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::sparse::multigrid {

HWY_EXPORT(SetScales);
HWY_EXPORT(SetWeights);
HWY_EXPORT(MarkStrong);
HWY_EXPORT(WriteProlongation);

absl::StatusOr<ScalarLinks> MeasureLinks(scheduler::Team& team, const ScalarLevel& level,
                                         double fraction) {
  const int64_t nodes = level.padded_nodes();
  ScalarLinks links = {level, LargeVector<double>(nodes), LargeVector<double>(nodes),
                       LargeVector<uint16_t>(level.a.stored() / kSlice)};
  HETD_RETURN_IF_ERROR(prepared::ForEachChunk(
      team, nodes, prepared::kChunkElements,
      [&](int64_t first, int64_t end) { HWY_DYNAMIC_DISPATCH(SetScales)(first, end, links); }));
  HETD_RETURN_IF_ERROR(
      prepared::ForEachChunk(team, nodes, level.a.grain(), [&](int64_t first, int64_t end) {
        HWY_DYNAMIC_DISPATCH(SetWeights)(first, end, fraction, links);
      }));
  HETD_RETURN_IF_ERROR(prepared::ForEachChunk(
      team, nodes, level.a.grain(),
      [&](int64_t first, int64_t end) { HWY_DYNAMIC_DISPATCH(MarkStrong)(first, end, links); }));
  return links;
}

absl::StatusOr<Prolongation> SmoothProlongation(scheduler::Team& team, const ScalarLevel& level,
                                                const ScalarLinks& links,
                                                const Aggregates& aggregates, double step) {
  BlockRows p =
      BlockRows::WithRoom(1, 1, level.nodes, aggregates.count, level.a.stored() + level.nodes);
  const auto write = [&](int64_t first, int64_t end, int, RowWriter& writer) {
    HWY_DYNAMIC_DISPATCH(WriteProlongation)(first, end, links, aggregates, step, writer);
  };
  HETD_RETURN_IF_ERROR(WriteChunks(team, level.a.grain(), p, [] { return 0; }, write));
  return Prolongation{std::move(p)};
}

}  // namespace hetd::sparse::multigrid
#endif
