#include "client/linear/generator.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/formats/decimal.h"
#include "client/formats/dense_size.h"

namespace hetd::linear {
namespace {

using Kind = Generator::Kind;

std::optional<Kind> KindOf(absl::string_view text) {
  if (absl::StartsWith(text, "random:")) return Kind::kRandom;
  if (absl::StartsWith(text, "dominant:")) return Kind::kDominant;
  if (absl::StartsWith(text, "spd:")) return Kind::kSpd;
  if (absl::StartsWith(text, "tridiagonal:")) return Kind::kTridiagonal;
  if (absl::StartsWith(text, "hpccg:")) return Kind::kHpccg;
  if (absl::StartsWith(text, "poisson:")) return Kind::kPoisson;
  return std::nullopt;
}

// Output number `index` of SplitMix64. Having no state lets (i, j) and (j, i) draw the same number.
uint64_t SplitMix(uint64_t seed, uint64_t index) {
  uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// In [-1/2, 1/2), as in HPL.
double Uniform(uint64_t seed, int64_t index) {
  return static_cast<int64_t>(SplitMix(seed, index) >> 11) * 0x1p-53 - 0.5;
}

}  // namespace

bool Generator::IsNamedBy(absl::string_view text) { return KindOf(text).has_value(); }

absl::StatusOr<Generator> Generator::Parse(absl::string_view text, uint64_t seed) {
  const auto refuse = [text](absl::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(text, ": ", cause));
  };
  const std::optional<Kind> kind = KindOf(text);
  const std::vector<absl::string_view> words = absl::StrSplit(text.substr(text.find(':') + 1), ',');
  if (!kind || words.size() != (kind == Kind::kHpccg || kind == Kind::kPoisson ? 3 : 1)) {
    return refuse(absl::StrCat("expected ", kForms));
  }
  Generator generator;
  generator.kind_ = *kind;
  generator.seed_ = SplitMix(0, seed);
  double size = 1;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::optional<int64_t> extent = formats::ParseInteger(words[i]);
    if (!extent || *extent < 1) return refuse("a size is a whole number from 1 up");
    generator.extents_[i] = *extent;
    size *= *extent;
  }
  if (const auto cause = formats::WhyTooLarge({size, size}, sizeof(double))) return refuse(*cause);
  return generator;
}

// An axis of one point is left out, so the same generator serves one, two and three dimensions.
void Generator::ForEachOnAxes(int64_t point, Visitor visit) const {
  const std::array<int64_t, 3> strides = {1, extents_[0], extents_[0] * extents_[1]};
  const auto place = [&](int axis) { return point / strides[axis] % extents_[axis]; };
  for (int axis = 2; axis >= 0; --axis) {
    if (place(axis) > 0) visit(point - strides[axis], -1);
  }
  visit(point, 2.0 * std::max<int64_t>(3 - std::ranges::count(extents_, 1), 1));
  for (int axis = 0; axis < 3; ++axis) {
    if (place(axis) + 1 < extents_[axis]) visit(point + strides[axis], -1);
  }
}

void Generator::ForEachInLine(int64_t line, bool is_row, Visitor visit) const {
  if (kind_ == Kind::kPoisson) {
    ForEachOnAxes(line, visit);
    return;
  }
  const int64_t n = size();
  if (kind_ != Kind::kTridiagonal && kind_ != Kind::kHpccg) {
    for (int64_t other = 0; other < n; ++other) {
      const bool is_across = kind_ == Kind::kSpd ? other < line : is_row;
      // The diagonal is over twice the sum of the other magnitudes in its row or column.
      visit(other, other == line && kind_ != Kind::kRandom
                       ? n
                       : Uniform(seed_, is_across ? line + other * n : other + line * n));
    }
    return;
  }
  // The point and all that touch it in the grid, x fastest.
  const auto [nx, ny, nz] = extents_;
  const int64_t x = line % nx, y = line / nx % ny, z = line / nx / ny;
  const auto [own, neighbour] = kind_ == Kind::kHpccg ? std::pair(27, -1) : std::pair(4, 1);
  for (int64_t k = std::max<int64_t>(z - 1, 0); k < std::min(z + 2, nz); ++k) {
    for (int64_t j = std::max<int64_t>(y - 1, 0); j < std::min(y + 2, ny); ++j) {
      for (int64_t i = std::max<int64_t>(x - 1, 0); i < std::min(x + 2, nx); ++i) {
        const int64_t point = i + nx * (j + ny * k);
        visit(point, point == line ? own : neighbour);
      }
    }
  }
}

template <typename T>
void Generator::Fill(const formats::StridedMatrix<T>& matrix) const {
  for (int64_t j = 0; j < size(); ++j) {
    for (int64_t i = 0; i < size(); ++i) matrix(i, j) = 0;
    ForEachInLine(j, /*is_row=*/false, [&](int64_t i, double value) { matrix(i, j) = value; });
  }
}

template void Generator::Fill(const formats::StridedMatrix<float>&) const;
template void Generator::Fill(const formats::StridedMatrix<double>&) const;
template void Generator::Fill(const formats::StridedMatrix<std::complex<float>>&) const;
template void Generator::Fill(const formats::StridedMatrix<std::complex<double>>&) const;

}  // namespace hetd::linear
