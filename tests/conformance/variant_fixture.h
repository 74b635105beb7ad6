// Runs a variant on matrices in every precision and layout, with guards round each tile.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "kernels/dense/declared.h"
#include "tests/conformance/matrix.h"
#include "tests/conformance/targets.h"

namespace hetd::conformance {

// The place of every tile in its imaginary buffer, which a bad pivot's message counts from.
inline constexpr int64_t kOriginColumn = 1000;

// One tile of a call. What a variant writes is copied back to `result`.
struct Operand {
  const Matrix* values;
  Matrix* result = nullptr;
  bool is_index = false;
};
inline Operand In(const Matrix& values) { return {&values}; }
inline Operand Out(Matrix& values) { return {&values, &values}; }
inline Operand IndexIn(const Matrix& values) { return {&values, nullptr, true}; }
inline Operand IndexOut(Matrix& values) { return {&values, &values, true}; }

class VariantTest : public TargetTest {
 protected:
  // Calls `body` for each precision of the device, and each way to transpose the first `operands`.
  void ForEachLayout(int operands, const std::function<void()>& body);

  // Runs a variant to its end in the current layout. Fails the test if anything changes but the
  // elements of written tiles. Thread-safe, given a queue for each thread.
  absl::Status Run(const scheduler::Kernel& kernel, const std::vector<Operand>& operands,
                   const std::vector<scheduler::Scalar>& scalars = {},
                   scheduler::Queue* on = nullptr);

  bool is_f64() const { return type_ == scheduler::ElementType::kF64; }
  double epsilon() const { return is_f64() ? 0x1p-53 : 0x1p-24; }

 private:
  scheduler::ElementType type_ = scheduler::ElementType::kF32;
  unsigned transposed_ = 0;  // A bit for each operand.
};

inline scheduler::Scalar Real(double value) { return scheduler::Scalar::Real(value); }
inline scheduler::Scalar Integer(int64_t value) { return scheduler::Scalar::Integer(value); }
inline scheduler::Scalar Flag(bool value) { return Integer(value ? 1 : 0); }

}  // namespace hetd::conformance
