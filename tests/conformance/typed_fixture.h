// Runs dense variants in all four types, with tiles that may be conjugated or share their memory.
// On a double of CUDA or HIP it also counts: no variant may wait for its queue, and none may launch
// a product of ours if the vendor's libraries are there.
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "kernels/dense/declared.h"
#include "tests/conformance/pages.h"
#include "tests/conformance/targets.h"
#include "tests/doubles/engine/driver.h"

namespace hetd::conformance {

using Complex = std::complex<double>;

struct ComplexMatrix {
  static ComplexMatrix Of(int64_t rows, int64_t cols,
                          const std::function<Complex(int64_t, int64_t)>& element);

  Complex& operator()(int64_t i, int64_t j) { return values[i + j * rows]; }
  Complex operator()(int64_t i, int64_t j) const { return values[i + j * rows]; }
  ComplexMatrix Part(int64_t row, int64_t col, int64_t height, int64_t width) const;
  ComplexMatrix Adjoint() const;
  // Its upper or lower trapezoid amid `rest`, with ones for its diagonal if `unit`.
  ComplexMatrix Triangle(bool upper, bool unit = false, Complex rest = 0) const;

  int64_t rows = 0;
  int64_t cols = 0;
  std::vector<Complex> values;
};

ComplexMatrix operator*(const ComplexMatrix& a, const ComplexMatrix& b);
ComplexMatrix operator*(Complex alpha, const ComplexMatrix& a);
ComplexMatrix operator+(const ComplexMatrix& a, const ComplexMatrix& b);
ComplexMatrix SideBySide(const std::vector<ComplexMatrix>& matrices);

class TypedTest : public TargetTest {
 protected:
  // CUDA and HIP, with and without their libraries.
  static std::vector<Target> GpuTargets();

  // Calls `body` in each type, with each number below `layouts`.
  void ForEachType(int layouts, const std::function<void(int layout)>& body);

  bool is_complex() const { return IsComplex(type_); }
  bool is_f64() const { return NeedsF64(type_); }
  // Without its imaginary part, in a real type.
  Complex Number(double re, double im) const { return {re, is_complex() ? im : 0}; }
  // Each part is uniform in [-1, 1], and exact in f32.
  ComplexMatrix Random(int64_t rows, int64_t cols, uint32_t seed) const;
  // Within a few hundred roundings of the largest expected element. A NaN matches only a NaN.
  testing::AssertionResult IsClose(const ComplexMatrix& actual,
                                   const ComplexMatrix& expected) const;

  // A tile that means `values`, at an odd offset and stride amid guards. It lasts until `body`
  // ends.
  scheduler::PlacedTile Store(const ComplexMatrix& values, bool transposed = false,
                              bool conjugated = false);
  scheduler::PlacedTile Blank(int64_t rows, int64_t cols, bool transposed = false);
  scheduler::PlacedTile Indices(int64_t rows, int64_t cols, bool transposed = false);
  // Fails the test if a guard has changed.
  ComplexMatrix Load(const scheduler::PlacedTile& tile);

  absl::Status Run(const scheduler::Kernel& kernel, const std::vector<scheduler::PlacedTile>& tiles,
                   const std::vector<scheduler::Scalar>& scalars = {});

  // Null unless the target is a double.
  doubles::Driver* engine() const;
  bool has_doubles_libraries() const;
  // On such a target, that a routine has been called in this type. `name` lacks the type's letter.
  void ExpectCalled(const std::string& name) const;

  int64_t room_ = INT64_MAX;  // The largest temporary that a variant gets.

 private:
  struct Stored {
    Pages<std::byte> bytes;
    std::unique_ptr<scheduler::Memory> memory;
  };

  scheduler::PlacedTile Place(const ComplexMatrix& values, scheduler::ElementType type,
                              bool transposed, bool conjugated);

  scheduler::ElementType type_ = scheduler::ElementType::kF32;
  std::list<Stored> stored_;
};

}  // namespace hetd::conformance
