// A lattice's walls, inlets and outlets, checked and copied from a client's plain arrays. It says
// which links are blocked and by what, and knows nothing of how a lattice is stored.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/large_vector.h"
#include "base/lattice_arrays.h"
#include "kernels/lbm/layout.h"
#include "kernels/lbm/mask.h"
#include "scheduler/memory/prepared.h"
#include "scheduler/operation/team.h"

namespace hetd::lbm {

struct Surface {
  bool moves() const { return velocity != Vector3(); }
  // Whether halfway bounce-back is all that it needs.
  bool is_plain() const { return kind == kWall && !moves() && !is_measured; }
  bool needs_circuit() const {
    return holds_pressure || proximal_resistance + distal_resistance > 0;
  }

  LinkKind kind = kWall;
  Vector3 velocity = {};
  double density = 1;
  std::optional<double> flow_rate;
  bool is_measured = false;
  bool is_listed = false;
  double proximal_resistance = 0, compliance = 0, distal_resistance = 0;
  bool keeps_shear = false, stabilises_backflow = false, holds_pressure = false;
};

// A blocked link of a fluid cell.
struct Crossing {
  Cell cell;
  int direction;  // Of the population that would enter the cell along it.
  int side;       // The side of the box that it leaves through, or -1.
  int surface;
  bool can_interpolate;  // The cell's opposite link is open.
};

// Immutable, and so thread-safe.
class Geometry : public scheduler::Prepared {
 public:
  static constexpr int64_t kPeriodic = -1;

  // The client may write to the arrays meanwhile, so each element is read only once.
  struct Input {
    std::vector<int64_t> size;
    std::array<int64_t, 6> sides;  // The surface at low x, high x, low y and so on, or kPeriodic.
    absl::Span<const SurfaceRecord> surfaces;
    absl::Span<const int32_t> solid;  // Not 0 for a solid cell. Empty if there is none.
    absl::Span<const CutRecord> cuts;
    absl::Span<const RunRecord> fluid;  // Empty for a full box.
    int64_t layer_axis = 1;             // Of those runs.
  };
  static absl::StatusOr<std::shared_ptr<Geometry>> Create(const Input& input,
                                                          scheduler::Team& team);

  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const override { return {}; }

  const Mask& mask() const { return mask_; }
  const std::vector<Surface>& surfaces() const { return surfaces_; }

  // As in Shape.
  int32_t slips() const { return slips_; }
  // Null for a full box.
  const std::shared_ptr<const CellSet>& fluid() const { return fluid_; }

  // Sets the flags of each cell of a run.
  void FlagRun(const Run& run, int32_t* flags) const;
  // Visits the crossings of a run whose flags are given, by cell and then by direction.
  void ForEachCrossing(const Run& run, const int32_t* flags,
                       absl::FunctionRef<void(const Crossing&)> visit) const;

  // The crossings of the listed surfaces are numbered in that order, run after run.
  int64_t listed_crossings() const { return first_listed_.empty() ? 0 : first_listed_.back(); }
  int64_t FirstListedIn(int64_t block) const {
    return first_listed_.empty() ? 0 : first_listed_[block];
  }
  // Writes listed_crossings() records.
  absl::Status ListCrossings(CrossingRecord* records, scheduler::Team& team) const;

 private:
  // The bits that a cut sets in a cell's flags.
  struct CutBits {
    int64_t cell_index;
    int32_t bits;
  };

  Geometry() = default;

  absl::Status Read(const Input& input, scheduler::Team& team);
  absl::Status SetSides(const std::array<int64_t, 6>& sides);
  absl::Status CopyMask(absl::Span<const int32_t> solid, scheduler::Team& team);
  absl::Status KeepOnlyFluid(const Input& input);
  absl::Status AddCut(CutRecord cut);
  absl::Status CountListed(scheduler::Team& team);
  void FlagRowOfBox(const Run& row, int32_t* flags) const;
  void FlagRunOfFluid(const Run& run, int32_t* flags) const;
  void OpenSlipWalls(const Run& row, int32_t* flags) const;
  Crossing CrossingOf(const Cell& cell, int direction) const;
  void ForEachListed(int64_t block, absl::FunctionRef<void(const Crossing&)> visit) const;

  Mask mask_;
  // What `mask_` points to.
  LargeVector<uint8_t> solid_;
  std::shared_ptr<const CellSet> fluid_;
  int32_t slips_ = 0;
  std::array<int, 6> sides_ = {};
  std::vector<Surface> surfaces_;
  std::vector<CutBits> cuts_;          // By cell.
  std::vector<int64_t> first_listed_;  // For each block and the end. Empty if none is listed.
};

}  // namespace hetd::lbm
