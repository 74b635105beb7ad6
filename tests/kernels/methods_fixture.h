// Runs one dense algorithm in this process, on matrices of any type that a test holds as complex
// ones.
#pragma once

#include <atomic>
#include <complex>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/catalog.h"
#include "tests/scheduler/rig.h"

namespace hetd::test {

using Number = std::complex<double>;

struct Numbers {
  Numbers(int64_t row_count, int64_t col_count)
      : rows(row_count), cols(col_count), values(rows * cols) {}
  static Numbers Diagonal(int64_t rows, int64_t cols, const std::vector<double>& diagonal);

  Number& operator()(int64_t i, int64_t j = 0) { return values[i + j * rows]; }
  const Number& operator()(int64_t i, int64_t j = 0) const { return values[i + j * rows]; }
  Numbers Adjoint() const;
  Numbers Cols(int64_t first, int64_t count) const;
  // The largest modulus, or NaN.
  double Largest() const;

  int64_t rows, cols;
  std::vector<Number> values;
};

Numbers operator*(const Numbers& a, const Numbers& b);
Numbers operator-(Numbers a, const Numbers& b);

enum class Hardware : uint8_t { kCpu, kSixteenCores, kCudaDouble, kCpuAndCudaDouble };

class MethodsTest : public testing::TestWithParam<scheduler::ElementType> {
 protected:
  using Tile = scheduler::Tile;

  MethodsTest() { Use(Hardware::kCpu); }
  void Use(Hardware hardware, const scheduler::Lease* lease = nullptr);

  static scheduler::ElementType type() { return GetParam(); }
  static bool is_single() { return PartOf(type()) == scheduler::ElementType::kF32; }
  static double roundoff() { return is_single() ? 0x1p-24 : 0x1p-53; }

  // These are real if the type is.
  Numbers Random(int64_t rows, int64_t cols);
  Numbers RandomUnitary(int64_t n);

  // Of NaN, inside a larger buffer.
  Tile Make(int64_t rows, int64_t cols, bool by_rows, scheduler::ElementType of);
  Tile Store(const Numbers& a, bool by_rows = false);
  Numbers Load(const Tile& tile);

  // Sets `figures_` to what it announces.
  absl::Status Do(const std::string& name, const std::vector<Tile>& tiles,
                  const std::vector<int64_t>& scalars = {});

  const kernels::Catalog catalog_;
  std::unique_ptr<Rig> rig_;
  std::vector<std::shared_ptr<scheduler::Buffer>> buffers_;
  scheduler::RunReport report_;
  std::map<std::string, double> figures_;
  std::mt19937_64 random_{1};

 private:
  scheduler::DeviceSet devices_ = scheduler::kAllDevices;
};

#define HETD_FOR_EVERY_TYPE(Suite)                                                               \
  INSTANTIATE_TEST_SUITE_P(                                                                      \
      Types, Suite,                                                                              \
      testing::Values(scheduler::ElementType::kF32, scheduler::ElementType::kF64,                \
                      scheduler::ElementType::kComplexF32, scheduler::ElementType::kComplexF64), \
      [](const auto& type) { return std::string(NameOf(type.param)); })

// Refuses memory beyond `bytes` in all.
class SmallQuota final : public scheduler::Lease {
 public:
  explicit SmallQuota(int64_t bytes) : left_(bytes) {}

  bool Holds(int, int) const override { return true; }
  absl::StatusOr<std::shared_ptr<void>> ChargeMemory(int64_t bytes) const override {
    if (bytes > left_) return absl::ResourceExhaustedError("over the quota");
    left_ -= bytes;
    return std::shared_ptr<void>(nullptr, [this, bytes](void*) { left_ += bytes; });
  }

 private:
  mutable std::atomic<int64_t> left_;
};

}  // namespace hetd::test
