#include "kernels/dense/spectra/working_copy.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/status_macros.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/strided.h"
#include "kernels/dense/cpu/vectors.h"
#include "kernels/dense/host_block.h"

namespace hetd::dense {
namespace {

using cpu::Strided;

// The largest magnitude, or NaN if there is one. As integers they have that order.
template <typename Real>
Real LargestOf(const Real* x, int64_t count, Real so_far) {
  using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  auto largest = std::bit_cast<Bits>(so_far);
  for (int64_t i = 0; i < count; ++i)
    largest = std::max(largest, std::bit_cast<Bits>(std::abs(x[i])));
  return std::bit_cast<Real>(largest);
}

}  // namespace

WorkingCopy::WorkingCopy(const Tile& source, int64_t band, int64_t squares, Workspace& room)
    : source_(source),
      squares_(squares),
      padded_(room.New("reduced matrix", source.type(), RoundUp(source.rows(), band),
                       RoundUp(source.cols(), band))) {}

template <typename T>
absl::Status WorkingCopy::LoadAs(scheduler::Team& team) {
  using Real = cpu::RealOf<T>;
  constexpr int64_t kColumns = 16;  // They divide a square.
  const Block source = OnHostAt(source_), copy = OnHostAt(padded_);
  const auto from = Strided<T>::Of(source), to = Strided<T>::Of(copy);
  const int64_t chunks = CeilDiv(from.cols, kColumns),
                work = cpu::kMoveWork * from.rows * from.cols;
  const auto top_of = [&](int64_t col) { return squares_ > 0 ? col / squares_ * squares_ : 0; };
  const auto reals_of = [&](int64_t col) {
    return absl::MakeSpan(reinterpret_cast<Real*>(&to(top_of(col), col)),
                          cpu::kParts<T> * (from.rows - top_of(col)));
  };

  std::vector<Real> sizes(chunks);
  HETD_RETURN_IF_ERROR(cpu::Share(&team, chunks, work, [&](int64_t chunk) {
    const int64_t left = chunk * kColumns, cols = std::min(kColumns, from.cols - left);
    const int64_t top = squares_ > 0 ? left : 0, rows = from.rows - top;
    cpu::Convert(source.Part(top, left, rows, cols), copy.Part(top, left, rows, cols));
    for (int64_t j = left; j < left + cols; ++j) {
      if (squares_ > 0) {
        for (int64_t i = top_of(j); i < j; ++i) to(i, j) = cpu::Conj(from.Get(j, i));
        to(j, j) = std::real(to(j, j));
      }
      sizes[chunk] = LargestOf(reals_of(j).data(), std::ssize(reals_of(j)), sizes[chunk]);
    }
  }));
  const Real largest = LargestOf<Real>(sizes.data(), chunks, 0);
  if (!std::isfinite(largest)) return absl::InvalidArgumentError("a holds NaN or infinity");

  // Within this range, sums do not overflow, and what underflows is far below their rounding
  // errors.
  constexpr int kSafeExponent = std::numeric_limits<Real>::max_exponent / 8;
  if (largest == 0 || std::abs(std::ilogb(largest)) <= kSafeExponent) return absl::OkStatus();
  exponent_ = std::ilogb(largest);
  return cpu::Share(&team, from.cols, work, [&](int64_t j) {
    for (Real& x : reals_of(j)) x = std::ldexp(x, -exponent_);
  });
}

TaskStream WorkingCopy::Load(Workspace* room) {
  const Workspace::Work load = [this](scheduler::Team& team) {
    return cpu::WithType(source_.type(), [&]<typename T>(T) { return LoadAs<T>(team); });
  };
  return room->Run({{source_, scheduler::Access::kRead}, {padded_, scheduler::Access::kReadWrite}},
                   load);
}

void WorkingCopy::StoreValues(const MergeTree& tree, const std::vector<int64_t>& columns,
                              const Tile& values) const {
  cpu::WithType(values.type(), [&]<typename T>(T) {
    const auto to = Strided<T>::Of(OnHostAt(values));
    for (int64_t i = 0; i < to.rows; ++i) {
      to(i) = static_cast<cpu::RealOf<T>>(std::ldexp(tree.values()[columns[i]], exponent_));
    }
  });
}

double RoundoffOf(ElementType type) {
  return PartOf(type) == ElementType::kF32 ? 0x1p-25 : 0x1p-53;
}

}  // namespace hetd::dense
