#include "tests/kernels/methods_fixture.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/status_macros.h"
#include "kernels/backends/cpu/backend.h"
#include "kernels/backends/cpu/cpu_device.h"
#include "kernels/dense/cpu/strided.h"
#include "kernels/dense/host_block.h"
#include "tests/doubles/gpu/setup.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

// Calls visit(i, j, element).
void ForEachElement(const scheduler::Tile& tile, const auto& visit) {
  dense::cpu::WithType(tile.type(), [&]<typename T>(T) {
    const auto a = dense::cpu::Strided<T>::Of(dense::OnHostAt(tile));
    for (int64_t j = 0; j < a.cols; ++j) {
      for (int64_t i = 0; i < a.rows; ++i) visit(i, j, a(i, j));
    }
  });
}

}  // namespace

Numbers Numbers::Diagonal(int64_t rows, int64_t cols, const std::vector<double>& diagonal) {
  Numbers a(rows, cols);
  for (int64_t i = 0; i < std::ssize(diagonal); ++i) a(i, i) = diagonal[i];
  return a;
}

Numbers Numbers::Adjoint() const {
  Numbers other(cols, rows);
  for (int64_t i = 0; i < rows * cols; ++i) other(i / rows, i % rows) = std::conj(values[i]);
  return other;
}

Numbers Numbers::Cols(int64_t first, int64_t count) const {
  Numbers part(rows, count);
  std::copy_n(&(*this)(0, first), rows * count, part.values.begin());
  return part;
}

double Numbers::Largest() const {
  double largest = 0;
  for (const Number x : values) {
    if (std::isnan(std::abs(x))) return NAN;
    largest = std::max(largest, std::abs(x));
  }
  return largest;
}

Numbers operator*(const Numbers& a, const Numbers& b) {
  Numbers c(a.rows, b.cols);
  for (int64_t j = 0; j < b.cols; ++j) {
    for (int64_t k = 0; k < a.cols; ++k) {
      const Number factor = b(k, j);
      for (int64_t i = 0; i < a.rows && factor != 0.0; ++i)
        c(i, j) += dense::cpu::Mul(a(i, k), factor);
    }
  }
  return c;
}

Numbers operator-(Numbers a, const Numbers& b) {
  for (size_t i = 0; i < a.values.size(); ++i) a.values[i] -= b.values[i];
  return a;
}

void MethodsTest::Use(Hardware hardware, const scheduler::Lease* lease) {
  buffers_.clear();
  Rig::Devices devices = cpu::CpuBackend().discover({}).value();
  if (hardware == Hardware::kSixteenCores) {
    devices[0] = std::make_unique<cpu::CpuDevice>(
        cpu::Topology::MadeUp("package:1 numa:1 l3:2 core:8 pu:1").value(),
        cpu::Blas::Open("").value());
  } else if (hardware != Hardware::kCpu) {
    devices.push_back(std::move(
        doubles::GpuDouble::Cuda().Discover({.cache_directory = SharedKernelCache()}).value()[0]));
  }
  devices_ = hardware == Hardware::kCudaDouble ? scheduler::Only(1) : scheduler::kAllDevices;
  rig_ = std::make_unique<Rig>(std::move(devices), scheduler::RuntimeOptions{.lease = lease});
}

Numbers MethodsTest::Random(int64_t rows, int64_t cols) {
  std::normal_distribution<double> normal;
  Numbers a(rows, cols);
  for (Number& x : a.values) x = {normal(random_), IsComplex(type()) ? normal(random_) : 0};
  return a;
}

// Gram and Schmidt's method, twice over.
Numbers MethodsTest::RandomUnitary(int64_t n) {
  Numbers q = Random(n, n);
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t pass = 0; pass < 2 * j; ++pass) {
      Number overlap = 0;
      for (int64_t i = 0; i < n; ++i)
        overlap += dense::cpu::Mul(std::conj(q(i, pass % j)), q(i, j));
      for (int64_t i = 0; i < n; ++i) q(i, j) -= dense::cpu::Mul(overlap, q(i, pass % j));
    }
    double squares = 0;
    for (int64_t i = 0; i < n; ++i) squares += std::norm(q(i, j));
    for (int64_t i = 0; i < n; ++i) q(i, j) /= std::sqrt(squares);
  }
  return q;
}

scheduler::Tile MethodsTest::Make(int64_t rows, int64_t cols, bool by_rows,
                                  scheduler::ElementType of) {
  if (by_rows) return Make(cols, rows, false, of).Transposed();
  const Tile all =
      Tile::Of(*buffers_.emplace_back(scheduler::Buffer::Scratch("a", of, rows + 3, cols)));
  ForEachElement(all, [](int64_t, int64_t, auto& x) { x = NAN; });
  return all.Rows(2, rows);
}

scheduler::Tile MethodsTest::Store(const Numbers& a, bool by_rows) {
  const Tile tile = Make(a.rows, a.cols, by_rows, type());
  ForEachElement(tile,
                 [&]<typename T>(int64_t i, int64_t j, T& x) { x = dense::cpu::As<T>(a(i, j)); });
  return tile;
}

Numbers MethodsTest::Load(const Tile& tile) {
  EXPECT_OK(OutcomeOf(rig_->View(tile)));
  Numbers a(tile.rows(), tile.cols());
  ForEachElement(tile, [&](int64_t i, int64_t j, auto x) { a(i, j) = x; });
  return a;
}

absl::Status MethodsTest::Do(const std::string& name, const std::vector<Tile>& tiles,
                             const std::vector<int64_t>& scalars) {
  scheduler::Call call{.kernel = catalog_.Find(name)};
  for (const Tile& tile : tiles) call.operands.push_back({tile});
  for (const int64_t scalar : scalars) call.scalars.push_back(scheduler::Scalar::Integer(scalar));
  HETD_RETURN_IF_ERROR(Bind(call));
  scheduler::RunSpec spec = RunSpecOf(Program(std::move(call)), devices_);
  figures_.clear();
  spec.on_figure = [this](const std::string& figure, scheduler::Scalar value) {
    figures_[figure] = value.real();
  };
  report_ = rig_->Start(std::move(spec)).report.get();
  return OutcomeOf(report_);
}

}  // namespace hetd::test
