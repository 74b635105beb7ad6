// The register-blocked kernels under the host's products and triangular solves, compiled for each
// instruction set and chosen at run time. Real is float or double.
#pragma once

#include <cstdint>

namespace hetd::dense::cpu {

// What a packed triangle has on its diagonal. A division takes as long as 32 multiplications.
enum class Divisors : uint8_t { kOnes, kReciprocals, kThemselves };

// A sliver of the left operand is `height` rows, and one of the right operand is `width` columns.
// Packed, each lies in memory one step of the inner dimension after another.
template <typename Real>
struct Microkernels {
  static constexpr int64_t kMaxVectors = 3;
  static constexpr int64_t kAheadParts = 4;
  static constexpr int64_t kMaxElements = kMaxVectors * 64 / sizeof(Real) * 8;

  // c = alpha a b + beta c, for `width` columns. With beta = 0, c is not read. The columns of a are
  // `a_step` apart, and the rows of b `b_step`. Meanwhile it fetches `depth * width / kAheadParts`
  // elements from `ahead` on into the second-level cache.
  using Multiply = void (*)(int64_t depth, const Real* a, int64_t a_step, const Real* b,
                            int64_t b_step, Real alpha, Real beta, Real* c, int64_t c_step,
                            const Real* ahead);

  static const Microkernels& Get();

  int64_t lanes;
  int64_t height;  // An even number of elements, in whole vectors.
  int64_t width;

  Multiply multiply[kMaxVectors];  // For a c that is one vector high, two, and so on.
  // The same for a b that is not packed: one stored by rows, and one whose columns are `b_step`
  // apart. They fetch as much from `ahead`, which is another part of b.
  Multiply multiply_in_place[2][kMaxVectors];

  // Solves for the unknowns [depth, depth + width) of `height` right-hand sides, given the earlier
  // ones. Unknown i of them all lies at x + i * x_step, and t is those rows of a lower triangle,
  // packed as a right operand. Row depth + i of the right-hand sides is at b + i * b_step, which
  // may be within x, and gets the unknown too.
  void (*solve)(int64_t depth, const Real* t, Divisors divisors, Real* x, int64_t x_step, Real* b,
                int64_t b_step);

  // to[j + i * to_step] = from[i + j * from_step], for i < rows and j < cols.
  void (*transpose)(const Real* from, int64_t from_step, int64_t rows, int64_t cols, Real* to,
                    int64_t to_step);

  // Packs whole slivers of `size` rows, being `height` or `width`, from columns that are
  // `from_step` apart. The slivers start `to_step` apart.
  void (*deal)(const Real* from, int64_t from_step, int64_t slivers, int64_t size, int64_t depth,
               Real* to, int64_t to_step);
};

// c = sums + beta c, for a part of a result that does not fill the registers.
template <typename Real>
void MergeSums(const Real* sums, int64_t count, Real beta, Real* c) {
  for (int64_t i = 0; i < count; ++i) c[i] = beta == 0 ? sums[i] : sums[i] + beta * c[i];
}

}  // namespace hetd::dense::cpu
