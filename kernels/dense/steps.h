// What LU, Cholesky and QR have in common: each factors a panel, which is a block column from the
// diagonal down, and updates the columns to its right.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "base/rounding.h"
#include "kernels/dense/tile_kernels.h"
#include "scheduler/operation/task_stream.h"

namespace hetd::dense {

// Priorities. The next panel, and what it waits for, overtake the rest of a step's updates: that is
// the look-ahead.
inline constexpr int64_t kPanel = 2;
inline constexpr int64_t kFeedsPanel = 1;
inline constexpr int64_t kTidying = -1;

// The update by panel k of the block columns [j, j + width), in blocks of rows.
struct BlockUpdate {
  int64_t blocks() const { return std::ssize(cuts) - 1; }
  // Of a tile that is as tall as the matrix.
  Tile Block(int64_t i, const Tile& columns) const {
    return columns.Rows(cuts[i], cuts[i + 1] - cuts[i]);
  }

  int64_t k;
  int64_t j;
  int64_t width;
  // The matrix's rows at which the blocks begin, and then its end. They lie below the panel's
  // square top, and in a triangle the first block has all of the diagonal.
  absl::Span<const int64_t> cuts;
  std::optional<Tile> packed;  // The panel below its square top.
  Tile sums;                   // For Form::kReflected: the panel's width in rows for each block.
};

// Follows a factorisation's diagonal, panel by panel, and may give it up.
class PivotWatcher {
 public:
  // It is shown some of the panels from the first on, on the host.
  virtual void See(const Block& diagonal) = 0;
  virtual bool gives_up() const = 0;

 protected:
  ~PivotWatcher() = default;
};

// For a factorisation that is only an attempt.
struct Attempt {
  Rounding rounding = Rounding::kExact;  // Of the updates.
  PivotWatcher* watcher = nullptr;
};

// One factorisation's tasks.
class Steps {
 public:
  enum class Form : uint8_t {
    kGeneral,
    kTriangle,   // Only the lower one is updated.
    kReflected,  // An update begins with a sum over all of its rows.
  };

  Steps(const Tile& a, int64_t edge, Form form, Attempt attempt = {})
      : a_(a), edge_(edge), order_(std::min(a.rows(), a.cols())), form_(form), attempt_(attempt) {}
  virtual ~Steps() = default;

  virtual Call Panel(int64_t k) const = 0;
  // By panel k, of the block columns [j, j + width). Its product's left operand is the panel below
  // its square top.
  virtual Call Update(int64_t k, int64_t j, int64_t width) const = 0;
  // The same in many tasks.
  virtual TaskStream UpdateInBlocks(BlockUpdate update) const = 0;

  // Where is_watched(), a sweep yields this after panel k, and ends if has_failed().
  Call Watch(int64_t k) const;
  bool is_watched() const { return attempt_.watcher != nullptr; }
  bool has_failed() const { return is_watched() && attempt_.watcher->gives_up(); }

  Rounding rounding() const { return attempt_.rounding; }
  const Tile& a() const { return a_; }
  Form form() const { return form_; }
  int64_t panels() const { return (order_ - 1) / edge_ + 1; }
  // The block columns of a wide matrix go on beyond its panels.
  int64_t count() const { return panels() + CeilDiv(a_.cols() - order_, edge_); }
  int64_t Start(int64_t j) const {
    return j < panels() ? j * edge_ : std::min(order_ + (j - panels()) * edge_, a_.cols());
  }
  // Block columns [j, j + width), from the top of block row k down.
  Tile Columns(int64_t k, int64_t j, int64_t width) const {
    return a_.Block(Start(k), Start(j), a_.rows() - Start(k), Start(j + width) - Start(j));
  }
  Tile PanelOf(int64_t k) const { return Columns(k, k, 1); }
  // Their part in block row k.
  Tile Top(int64_t k, int64_t j, int64_t width) const {
    return Columns(k, j, width).Rows(0, Start(k + 1) - Start(k));
  }
  // Panel k's part of a column that has an element for each of the diagonal's.
  Tile Along(int64_t k, const Tile& column) const {
    return column.Rows(Start(k), Start(k + 1) - Start(k));
  }

 protected:
  int64_t rounding_code() const { return static_cast<int64_t>(rounding()); }
  // A(i, j) -= A(i, k) right, for block i of the update.
  Call Subtract(const BlockUpdate& u, int64_t i, const Tile& right) const {
    return WithPacked(u.packed, Gemm(-1, u.Block(i, Columns(0, u.k, 1)), right, 1,
                                     u.Block(i, Columns(0, u.j, u.width)),
                                     u.cuts[i] - Start(u.k + 1), rounding_code()));
  }

 private:
  Tile a_;
  int64_t edge_;
  int64_t order_;
  Form form_;
  Attempt attempt_;
};

}  // namespace hetd::dense
