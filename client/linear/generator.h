// Square test matrices that are named in place of a file, such as random:1000.
#pragma once

#include <array>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hetd/formats/strided_matrix.h"

namespace hetd::linear {

// A matrix depends on its name and seed alone, on any machine. In f32 it is the f64 one, rounded.
class Generator {
 public:
  static constexpr absl::string_view kForms =
      "random:N, dominant:N, spd:N, tridiagonal:N, poisson:NX,NY,NZ or hpccg:NX,NY,NZ";

  // Whether `text` starts with a generator's name and a colon.
  static bool IsNamedBy(absl::string_view text);
  static absl::StatusOr<Generator> Parse(absl::string_view text, uint64_t seed);

  int64_t size() const { return extents_[0] * extents_[1] * extents_[2]; }

  // Sets every element of the size() x size() `matrix`, by columns. T is float or double, or their
  // complex.
  template <typename T>
  void Fill(const formats::StridedMatrix<T>& matrix) const;

  // Calls visit(column, value) on the entries that may not be zero, in order.
  using Visitor = absl::FunctionRef<void(int64_t, double)>;
  void ForEachInRow(int64_t row, Visitor visit) const {
    ForEachInLine(row, /*is_row=*/true, visit);
  }

  enum class Kind : uint8_t { kRandom, kDominant, kSpd, kTridiagonal, kHpccg, kPoisson };

 private:
  Generator() = default;
  void ForEachInLine(int64_t line, bool is_row, Visitor visit) const;
  void ForEachOnAxes(int64_t point, Visitor visit) const;

  Kind kind_ = Kind::kRandom;
  std::array<int64_t, 3> extents_ = {1, 1, 1};
  uint64_t seed_ = 0;
};

}  // namespace hetd::linear
