#include "kernels/dense/hermitian.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstring>
#include <limits>

#include "base/status_macros.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/strided.h"
#include "kernels/dense/host_block.h"
#include "kernels/dense/tile_kernels.h"

namespace hetd::dense {
namespace {

using scheduler::Scalar;

constexpr int64_t kStripeCols = 256;
// Places count down the columns, from 0. Beyond them all is kOnlyRounding, for a matrix that is
// Hermitian but not exactly, and then kNowhere.
constexpr int64_t kNowhere = std::numeric_limits<int64_t>::max(), kOnlyRounding = kNowhere - 1;

template <typename T>
int64_t SearchAs(const cpu::Strided<T>& a, int64_t first_col) {
  constexpr double kTolerance = 256 * std::numeric_limits<cpu::RealOf<T>>::epsilon();
  constexpr int64_t kEdge = 32;  // A square and its image stay in the first cache.
  const auto is_rounding = [&](int64_t i, int64_t j) {
    const double scale = std::sqrt(std::abs(a(i, i))) * std::sqrt(std::abs(a(j, j)));
    return std::abs(a(i, j) - std::conj(a(j, i))) <= kTolerance * scale;
  };
  const int64_t n = a.rows, end = std::min(first_col + kStripeCols, n);
  int64_t found = kNowhere;
  for (int64_t left = first_col; left < end && found >= kOnlyRounding; left += kEdge) {
    for (int64_t top = left; top < n; top += kEdge) {
      for (int64_t j = left; j < std::min(left + kEdge, n); ++j) {
        for (int64_t i = std::max(top, j); i < std::min(top + kEdge, n); ++i) {
          if (a(i, j) == std::conj(a(j, i))) continue;
          found = std::min(found, is_rounding(i, j) ? kOnlyRounding : j * n + i);
        }
      }
    }
  }
  return found;
}

// The first place at fault in a stripe of columns.
int64_t Search(const Block& a, int64_t first_col) {
  return cpu::WithType(a.type,
                       [&]<typename T>(T) { return SearchAs(cpu::Strided<T>::Of(a), first_col); });
}

}  // namespace

absl::StatusOr<bool> IsHermitian(const Block& a, scheduler::Team* team) {
  // Nearly any other matrix shows it in its corner.
  const int64_t corner = std::min<int64_t>(a.rows, 8);
  std::atomic<bool> is_hermitian = Search(a.Part(0, 0, corner, corner), 0) >= kOnlyRounding;
  if (!is_hermitian) return false;
  HETD_RETURN_IF_ERROR(cpu::Share(
      team, CeilDiv(a.cols, kStripeCols), cpu::kMoveWork * a.rows * a.cols, [&](int64_t stripe) {
        if (is_hermitian && Search(a, stripe * kStripeCols) < kOnlyRounding) is_hermitian = false;
      }));
  return is_hermitian.load();
}

absl::Status Run(const FindAsymmetryArgs& args, const scheduler::Launch&) {
  const int64_t found = Search(Block::Of(args.a), args.first_col);
  std::memcpy(args.place.host, &found, sizeof found);
  return absl::OkStatus();
}

TaskStream Expand(TiledFindAsymmetryArgs args, Machine machine) {
  const Tile& a = args.a;
  const int64_t n = a.rows(), stripes = CeilDiv(n, kStripeCols);
  int64_t found = kNowhere;
  if (machine.cores > 0) {
    const auto buffer = scheduler::Buffer::Scratch("asymmetries", ElementType::kI64, stripes, 1);
    const Tile places = Tile::Of(*buffer);
    for (int64_t k = 0; k < stripes; ++k)
      co_yield FindAsymmetry(a, k * kStripeCols, places.Rows(k, 1));
    const auto gather = [&](const absl::StatusOr<std::byte*>& address) {
      if (!address.ok()) return;
      const auto* const first = reinterpret_cast<const int64_t*>(*address);
      found = *std::min_element(first, first + stripes);
    };
    co_yield Inspect(places, gather);
  } else {
    // No task may run on a core, so the stream looks for itself.
    for (int64_t k = 0; k < stripes && found >= kOnlyRounding; ++k) {
      const auto search = [&](const absl::StatusOr<std::byte*>& address) {
        if (address.ok()) found = std::min(found, Search(OnHostAt(a, *address), k * kStripeCols));
      };
      co_yield Inspect(a, search);
    }
  }
  if (found != kNowhere) machine.Announce("asymmetry.any", Scalar::Integer(1));
  if (found >= kOnlyRounding) co_return;
  machine.Announce("asymmetry.row", Scalar::Integer(found % n + 1));
  machine.Announce("asymmetry.col", Scalar::Integer(found / n + 1));
}

}  // namespace hetd::dense
