#include "tests/conformance/typed_fixture.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/conformance/variant_fixture.h"
#include "tests/conformance/waiting_epilogue.h"
#include "tests/support/status_matchers.h"

namespace hetd::conformance {
namespace {

using scheduler::ElementType;
using scheduler::PlacedTile;

constexpr std::byte kGuard{0xFF};  // A NaN in either precision.

// It reads nothing back until the variant has returned, so any wait before that is the variant's.
class PatientEpilogue final : public scheduler::Epilogue {
 public:
  PatientEpilogue(scheduler::Device& device, scheduler::Queue& queue, int64_t room)
      : waiting_(device, queue), room_(room) {}

  absl::StatusOr<scheduler::Memory*> Temporary(int64_t bytes) override {
    if (bytes > room_) return absl::ResourceExhaustedError("the test allows no more");
    return waiting_.Temporary(bytes);
  }
  absl::Status CheckLater(scheduler::Memory& memory, int64_t offset, int64_t bytes,
                          Check check) override {
    checks_.emplace_back(
        [=, this, &memory] { return waiting_.CheckLater(memory, offset, bytes, check); });
    return absl::OkStatus();
  }

  absl::Status Finish(absl::Status status) {
    for (const auto& check : checks_) status.Update(check());
    return waiting_.Finish(status);
  }

 private:
  WaitingEpilogue waiting_;
  int64_t room_;
  std::vector<std::function<absl::Status()>> checks_;
};

int64_t ByteOf(const PlacedTile& tile, int64_t i, int64_t j) {
  return (tile.offset + i * tile.row_stride() + j * tile.col_stride()) * SizeOf(tile.type);
}

// Calls `body` with a zero of the type of each part of an element.
template <typename Body>
void InParts(ElementType type, Body body) {
  if (type == ElementType::kI32) return body(int32_t{});
  return NeedsF64(type) ? body(double{}) : body(float{});
}

int64_t CallsOf(const doubles::Driver* engine, const std::vector<std::string>& functions) {
  int64_t calls = 0;
  for (const std::string& function : functions) calls += engine ? engine->calls(function) : 0;
  return calls;
}

}  // namespace

ComplexMatrix ComplexMatrix::Of(int64_t rows, int64_t cols,
                                const std::function<Complex(int64_t, int64_t)>& element) {
  ComplexMatrix matrix{rows, cols, std::vector<Complex>(rows * cols)};
  for (int64_t j = 0; j < cols; ++j) {
    for (int64_t i = 0; i < rows; ++i) matrix(i, j) = element(i, j);
  }
  return matrix;
}

ComplexMatrix ComplexMatrix::Part(int64_t row, int64_t col, int64_t height, int64_t width) const {
  return Of(height, width, [&](int64_t i, int64_t j) { return (*this)(row + i, col + j); });
}

ComplexMatrix ComplexMatrix::Adjoint() const {
  return Of(cols, rows, [&](int64_t i, int64_t j) { return std::conj((*this)(j, i)); });
}

ComplexMatrix ComplexMatrix::Triangle(bool upper, bool unit, Complex rest) const {
  return Of(rows, cols, [&](int64_t i, int64_t j) {
    return i == j && unit ? 1 : i == j || (i < j) == upper ? (*this)(i, j) : rest;
  });
}

ComplexMatrix operator*(const ComplexMatrix& a, const ComplexMatrix& b) {
  return ComplexMatrix::Of(a.rows, b.cols, [&](int64_t i, int64_t j) {
    Complex sum = 0;
    for (int64_t k = 0; k < a.cols; ++k) sum += a(i, k) * b(k, j);
    return sum;
  });
}

ComplexMatrix operator*(Complex alpha, const ComplexMatrix& a) {
  return ComplexMatrix::Of(a.rows, a.cols, [&](int64_t i, int64_t j) { return alpha * a(i, j); });
}

ComplexMatrix operator+(const ComplexMatrix& a, const ComplexMatrix& b) {
  return ComplexMatrix::Of(a.rows, a.cols, [&](int64_t i, int64_t j) { return a(i, j) + b(i, j); });
}

ComplexMatrix SideBySide(const std::vector<ComplexMatrix>& matrices) {
  const int64_t cols = matrices[0].cols;
  return ComplexMatrix::Of(matrices[0].rows, cols * std::ssize(matrices),
                           [&](int64_t i, int64_t j) { return matrices[j / cols](i, j % cols); });
}

std::vector<Target> TypedTest::GpuTargets() {
  const std::set<std::string> names = {"cuda", "cuda_double", "hip", "hip_double_in_place",
                                       "hip_double_without_blas"};
  std::vector<Target> targets = Targets();
  std::erase_if(targets, [&](const Target& target) { return !names.contains(target.name); });
  return targets;
}

void TypedTest::ForEachType(int layouts, const std::function<void(int)>& body) {
  using enum ElementType;
  for (const ElementType type : {kF32, kF64, kComplexF32, kComplexF64}) {
    for (int layout = 0; layout < layouts && !HasFailure(); ++layout) {
      SCOPED_TRACE(absl::StrCat(NameOf(type), ", layout ", layout));
      type_ = type;
      body(layout);
      EXPECT_OK(queue().Finish());
      stored_.clear();
    }
  }
}

ComplexMatrix TypedTest::Random(int64_t rows, int64_t cols, uint32_t seed) const {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> part(-1, 1);
  return ComplexMatrix::Of(rows, cols, [&](int64_t, int64_t) {
    const double re = part(random);
    return Number(re, part(random));
  });
}

testing::AssertionResult TypedTest::IsClose(const ComplexMatrix& actual,
                                            const ComplexMatrix& expected) const {
  double largest = 0;
  for (const Complex value : expected.values) largest = std::fmax(largest, std::abs(value));
  const double tolerance = 512 * largest * (is_f64() ? 0x1p-53 : 0x1p-24);
  for (int64_t j = 0; j < expected.cols; ++j) {
    for (int64_t i = 0; i < expected.rows; ++i) {
      if (std::isnan(expected(i, j).real()) ? std::isnan(actual(i, j).real())
                                            : std::abs(actual(i, j) - expected(i, j)) <= tolerance)
        continue;
      return testing::AssertionFailure()
             << "(" << i << ", " << j << ") is " << actual(i, j) << ", not " << expected(i, j);
    }
  }
  return testing::AssertionSuccess();
}

PlacedTile TypedTest::Store(const ComplexMatrix& values, bool transposed, bool conjugated) {
  return Place(values, type_, transposed, conjugated && is_complex());
}

PlacedTile TypedTest::Blank(int64_t rows, int64_t cols, bool transposed) {
  return Store(ComplexMatrix::Of(rows, cols, [](int64_t, int64_t) { return NAN; }), transposed);
}

PlacedTile TypedTest::Indices(int64_t rows, int64_t cols, bool transposed) {
  return Place(ComplexMatrix::Of(rows, cols, [](int64_t, int64_t) { return -99; }),
               ElementType::kI32, transposed, /*conjugated=*/false);
}

PlacedTile TypedTest::Place(const ComplexMatrix& values, ElementType type, bool transposed,
                            bool conjugated) {
  PlacedTile tile{.type = type,
                  .rows = values.rows,
                  .cols = values.cols,
                  .stride = (transposed ? values.cols : values.rows) + 3,
                  .transposed = transposed,
                  .conjugated = conjugated,
                  .offset = 5,
                  .origin_col = kOriginColumn};
  const int64_t size = (tile.stride * (transposed ? tile.rows : tile.cols) + 9) * SizeOf(type);
  auto& [bytes, memory] = stored_.emplace_back(Stored{Pages<std::byte>(size, kGuard), nullptr});
  InParts(type, [&]<typename Part>(Part) {
    for (int64_t j = 0; j < tile.cols; ++j) {
      for (int64_t i = 0; i < tile.rows; ++i) {
        const Complex value = conjugated ? std::conj(values(i, j)) : values(i, j);
        const Part parts[] = {static_cast<Part>(value.real()), static_cast<Part>(value.imag())};
        std::memcpy(&bytes[ByteOf(tile, i, j)], parts, PartsIn(type) * sizeof(Part));
      }
    }
  });
  if (device().info().memory_mode == scheduler::MemoryMode::kInPlace) {
    memory = device().Attach(bytes.data(), size).value();
  } else {
    memory = device().Allocate(size).value();
    EXPECT_OK(queue().Upload({bytes.data(), size}, {memory.get(), 0, size}, {size, 1}));
  }
  tile.memory = memory.get();
  return tile;
}

ComplexMatrix TypedTest::Load(const PlacedTile& tile) {
  Pages<std::byte> bytes = std::ranges::find_if(stored_, [&](const Stored& stored) {
                             return stored.memory.get() == tile.memory;
                           })->bytes;
  if (device().info().memory_mode != scheduler::MemoryMode::kInPlace) {
    const int64_t size = std::ssize(bytes);
    EXPECT_OK(queue().Download({tile.memory, 0, size}, {bytes.data(), size}, {size, 1}));
    EXPECT_OK(queue().Finish());
  }
  ComplexMatrix values;
  InParts(tile.type, [&]<typename Part>(Part) {
    values = ComplexMatrix::Of(tile.rows, tile.cols, [&](int64_t i, int64_t j) {
      Part parts[2] = {};
      std::memcpy(parts, &bytes[ByteOf(tile, i, j)], PartsIn(tile.type) * sizeof(Part));
      std::fill_n(&bytes[ByteOf(tile, i, j)], SizeOf(tile.type), kGuard);
      return Complex(parts[0], tile.conjugated ? -parts[1] : parts[1]);
    });
  });
  EXPECT_EQ(std::ranges::count(bytes, kGuard), bytes.size()) << "a stray write round a tile";
  return values;
}

absl::Status TypedTest::Run(const scheduler::Kernel& kernel, const std::vector<PlacedTile>& tiles,
                            const std::vector<scheduler::Scalar>& scalars) {
  const std::vector<std::string> waits = {"cuEventQuery",        "cuEventSynchronize",
                                          "cuStreamSynchronize", "hipEventQuery",
                                          "hipEventSynchronize", "hipStreamSynchronize"};
  const std::vector<std::string> products = {"kernel gemm", "kernel gemv"};
  const int64_t waits_before = CallsOf(engine(), waits);
  const int64_t products_before = CallsOf(engine(), products);

  PatientEpilogue epilogue(device(), queue(), room_);
  const absl::Status status = VariantFor(kernel, device().info())({.tiles = tiles,
                                                                   .scalars = scalars,
                                                                   .device = device(),
                                                                   .queue = queue(),
                                                                   .epilogue = &epilogue});
  EXPECT_EQ(CallsOf(engine(), waits), waits_before) << "the variant waited for its queue";
  if (has_doubles_libraries() && room_ == INT64_MAX) {
    EXPECT_EQ(CallsOf(engine(), products), products_before) << "it launched a product of ours";
  }
  return epilogue.Finish(status);
}

doubles::Driver* TypedTest::engine() const {
  const std::string name = GetParam().name;
  if (name.find("double") == std::string::npos) return nullptr;
  return &doubles::Driver::Of(name.starts_with("cuda") ? "CUDA" : "HIP");
}

bool TypedTest::has_doubles_libraries() const {
  return engine() != nullptr && !std::string(GetParam().name).ends_with("without_blas");
}

void TypedTest::ExpectCalled(const std::string& name) const {
  if (!has_doubles_libraries()) return;
  const std::string routine = (is_complex() ? is_f64() ? "Z" : "C" : is_f64() ? "D" : "S") + name;
  EXPECT_GT(CallsOf(engine(), {"cublas" + routine, "cublas" + routine + "_v2", "hipblas" + routine,
                               "cusolverDn" + routine, "hipsolverDn" + routine}),
            0)
      << routine;
}

}  // namespace hetd::conformance
