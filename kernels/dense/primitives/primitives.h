// What a kind of device supplies to the dense kernels. All else is written once, in recursion.h.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/dense/primitives/block.h"
#include "kernels/dense/primitives/operations.h"

namespace hetd::dense {

using Complex = std::complex<double>;

// A copy of a product's left operand that cpu::PackLeft has made. Other devices ignore it.
struct Packed {
  const std::byte* data = nullptr;
  int64_t first_row = 0;  // The operand's, among the rows that were packed.
};

// How far a product in f32 or cf32 may stray for the sake of speed. The rough kinds suit only
// factors whose solutions are refined and checked: they may err in any element by a part of the
// largest nearby, and may spread a NaN. They take a real α, and β = 1.
enum class Rounding : uint8_t {
  kExact,     // Each sum of products is rounded as BLAS would round it.
  kNormwise,  // About the digits of f32.
  kCoarse,    // The operands may first be rounded to bf16.
};

// c = α a b + β c, within `shape`. With α = 0, a and b are not read, and with β = 0, c is not.
struct Product {
  Complex alpha;
  Block a;
  Block b;
  Complex beta;
  Block c;
  Shape shape = kWhole;
  Packed packed;
  Rounding rounding = Rounding::kExact;

  // cᵀ = α bᵀ aᵀ + β cᵀ
  Product Transposed() const {
    const Shape other = shape == kLowerPart ? kUpperPart : kLowerPart;
    return {alpha, b.Transposed(), a.Transposed(),
            beta,  c.Transposed(), shape == kWhole ? kWhole : other,
            {},    rounding};
  }
};

// One triangle of a square block, or its inverse.
struct Triangular {
  Triangular Corner(int64_t first, int64_t size) const {
    return {t.Part(first, first, size, size), upper, unit, inverse};
  }

  Block t;
  bool upper = false;
  bool unit = false;  // With ones in place of its diagonal.
  bool inverse = false;
};

// Row j is exchanged with row entries[j] - 1 - first_row.
struct Pivots {
  Block entries;
  int64_t first_row = 0;
};

using WordCheck = std::function<absl::Status(int32_t)>;

// The operations run in order, on every matrix of a batch, and perhaps after they have returned.
// Once one has failed the rest may do nothing. Blocks are of one type unless a comment says not.
class Primitives {
 public:
  // A compact block with undefined contents, which lasts as long as this object.
  virtual Block NewBlock(ElementType type, int64_t rows, int64_t cols, int64_t count) = 0;
  // Gives `check` the i32 `word`, and fails the task as that does. On an accelerator it runs once
  // the task's work has ended, so it must own what it uses, and later operations go on meanwhile.
  virtual void Check(const Block& word, WordCheck check) = 0;

  virtual void Map(Mapping mapping, Complex alpha, Complex beta, const Block& x,
                   const Block& y) = 0;
  // y = x, in the other precision.
  virtual void Convert(const Block& x, const Block& y) = 0;
  // result = Σ x(i, j) y(i, j), or Σ x(i, j), in an order that shape and layout decide.
  virtual void Sum(const Block& x, const std::optional<Block>& y, const Block& result) = 0;
  // sizes(0, j) = the measure of column j. `sizes` is real, and x may be too.
  virtual void MeasureColumns(Measure measure, const Block& x, const Block& sizes) = 0;
  // index = first + the first row where the column x is largest, a NaN counting as infinite.
  virtual void Argmax(const Block& x, int64_t first, const Block& index) = 0;

  virtual void Multiply(const Product& product) = 0;
  // Fails with BadPivotIndex() rather than touch a row outside a.
  virtual void Exchange(const Pivots& pivots, bool reverse, const Block& a) = 0;
  // info = 0, or the place from 1 of the first element of the column `diagonal` that breaks the
  // rule, negated if it is not finite.
  virtual void FindBadPivot(const Block& diagonal, PivotRule rule, const Block& info) = 0;

  // The ends of recursions. They do nothing and return false if the block is too large, which one
  // of 8 columns never is. recursion.h says what they compute.
  virtual bool TryTriangular(const Triangular& t, const Block& b) = 0;
  virtual bool TryLu(const Block& a, const std::optional<Pivots>& pivots) = 0;
  virtual bool TryCholesky(const Block& a) = 0;
  virtual bool TryQr(const Block& a, const Block& tau) = 0;
  // Asked once, for the whole block.
  virtual bool TryLibraryLu(const Block& /*a*/, const std::optional<Pivots>& /*pivots*/) {
    return false;
  }
  // Reflect, for reflectors that have not been coupled.
  virtual bool TryLibraryReflect(const Block& /*v*/, const Block& /*tau*/, bool /*adjoint*/,
                                 const Block& /*a*/) {
    return false;
  }

  void Copy(const Block& x, const Block& y) { Map(kCopy, 0, 0, x, y); }
  void Map(Mapping mapping, Complex alpha, const Block& y) { Map(mapping, alpha, 0, y, y); }

  void Fail(const absl::Status& status) { status_.Update(status); }
  const absl::Status& status() const { return status_; }

 protected:
  ~Primitives() = default;

 private:
  absl::Status status_;
};

using PrimitivesUser = absl::FunctionRef<void(Primitives&)>;

// Each gives `use` the primitives of the launch's device, and returns their status. Those of the
// host take no batches.
absl::Status OnHost(const scheduler::Launch& launch, PrimitivesUser use);
absl::Status OnDevice(const scheduler::Launch& launch, PrimitivesUser use);

inline absl::Status BadPivotIndex() {
  return absl::FailedPreconditionError("a pivot index names a row outside the matrix");
}

}  // namespace hetd::dense
