// The data, kernels and checks that several benchmarks share.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/hetd.h"
#include "tests/support/reference.h"

namespace hetd::bench {

// A peer's array, in huge pages where the system has them.
using HugeArray = std::unique_ptr<double[], decltype(&std::free)>;
HugeArray AllocateHuge(int64_t elements);

// The path of a file in peers/.
std::string PeerSource(const std::string& file);

absl::StatusOr<Buffer> Store(const Job& job, const test::Dense& values);

// axpy and dot, the same in two dimensions as axpy2 and dot2, and touch, which only needs its
// array.
const Source& VectorKernels();

inline constexpr double kAlpha = 0.125;

// Each holds a side's result against plain loops. `sum` is y after `passes` of y += kAlpha x.
absl::Status CheckAxpy(const char* whose, const test::Dense& x, const test::Dense& y,
                       int64_t passes, const double* sum);
absl::Status CheckDot(const char* whose, const test::Dense& x, const test::Dense& y, double dot);
absl::Status CheckFactors(const char* whose, const test::Dense& a, const double* lu,
                          const std::vector<int32_t>& pivots);

}  // namespace hetd::bench
