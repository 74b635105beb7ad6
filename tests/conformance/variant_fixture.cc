#include "tests/conformance/variant_fixture.h"

#include <bit>
#include <cstring>
#include <iterator>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "tests/conformance/pages.h"
#include "tests/conformance/waiting_epilogue.h"

namespace hetd::conformance {
namespace {

using scheduler::ElementType;

template <typename T>
void Store(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

template <typename T>
double Load(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

int64_t InWholeLines(int64_t bytes) { return (bytes + 63) / 64 * 64; }

// A tile at an odd offset and stride amid guards. Each guard is a different signalling NaN, so
// that using one spoils the result, and moving or updating one changes its bits.
class GuardedTile {
 public:
  GuardedTile(const Matrix& values, ElementType type, bool transposed)
      : tile_{.type = type,
              .rows = values.rows(),
              .cols = values.cols(),
              .stride = (transposed ? values.cols() : values.rows()) + 3,
              .transposed = transposed,
              .origin_col = kOriginColumn},
        first_(tile_.stride + 2),
        bytes_(InWholeLines((tile_.stride * (transposed ? tile_.rows : tile_.cols) + 2 * first_) *
                            SizeOf(type))) {
    for (uint32_t at = 0; at < bytes_.size() / SizeOf(type); ++at) {
      if (type == ElementType::kF64) {
        Store<uint64_t>(&bytes_[at * sizeof(double)], 0x7FF4'0000'0000'0000 | at);
      } else {
        Store<uint32_t>(&bytes_[at * sizeof(float)], 0x7FA0'0000 | (at & 0xF'FFFF));
      }
    }
    for (int64_t j = 0; j < tile_.cols; ++j) {
      for (int64_t i = 0; i < tile_.rows; ++i) Set(i, j, values(i, j));
    }
    before_ = bytes_;
  }

  absl::StatusOr<scheduler::PlacedTile> Place(scheduler::Device& device, scheduler::Queue& queue) {
    if (device.info().is_host) {
      tile_.host = &bytes_[PlaceOf(0, 0)];
      return tile_;
    }
    is_replica_ = device.info().memory_mode != scheduler::MemoryMode::kInPlace;
    if (is_replica_) {
      HETD_ASSIGN_OR_RETURN(memory_, device.Allocate(size()));
      HETD_RETURN_IF_ERROR(
          queue.Upload({bytes_.data(), size()}, {memory_.get(), 0, size()}, {size(), 1}));
    } else {
      HETD_ASSIGN_OR_RETURN(memory_, device.Attach(bytes_.data(), size()));
    }
    tile_.memory = memory_.get();
    tile_.offset = first_;
    return tile_;
  }

  absl::Status Retrieve(scheduler::Queue& queue) {
    if (!is_replica_) return absl::OkStatus();
    return queue.Download({memory_.get(), 0, size()}, {bytes_.data(), size()}, {size(), 1});
  }

  // Moves the elements to `result`, and puts their old bytes back.
  void Extract(Matrix& result) {
    for (int64_t j = 0; j < tile_.cols; ++j) {
      for (int64_t i = 0; i < tile_.rows; ++i) {
        result(i, j) = Get(i, j);
        std::memcpy(&bytes_[PlaceOf(i, j)], &before_[PlaceOf(i, j)], SizeOf(tile_.type));
      }
    }
  }

  bool IsUnchanged() const { return bytes_ == before_; }

 private:
  int64_t size() const { return std::ssize(bytes_); }

  int64_t PlaceOf(int64_t i, int64_t j) const {
    return (first_ + i * tile_.row_stride() + j * tile_.col_stride()) * SizeOf(tile_.type);
  }

  void Set(int64_t i, int64_t j, double value) {
    std::byte* place = &bytes_[PlaceOf(i, j)];
    if (tile_.type == ElementType::kF64) Store(place, value);
    if (tile_.type == ElementType::kF32) Store(place, static_cast<float>(value));
    if (tile_.type == ElementType::kI32) Store(place, static_cast<int32_t>(value));
  }

  double Get(int64_t i, int64_t j) const {
    const std::byte* place = &bytes_[PlaceOf(i, j)];
    if (tile_.type == ElementType::kI32) return Load<int32_t>(place);
    return tile_.type == ElementType::kF64 ? Load<double>(place) : Load<float>(place);
  }

  scheduler::PlacedTile tile_;
  int64_t first_;
  Pages<std::byte> bytes_;
  Pages<std::byte> before_;
  bool is_replica_ = false;
  std::unique_ptr<scheduler::Memory> memory_;
};

}  // namespace

void VariantTest::ForEachLayout(int operands, const std::function<void()>& body) {
  // An interpreter is slow, so it takes each layout in one type. The kernels' source is the same.
  const bool alternates = operands > 0 && device().info().model.starts_with("Oclgrind");
  for (const ElementType type : {ElementType::kF32, ElementType::kF64}) {
    if (type == ElementType::kF64 && !device().info().has_f64) continue;
    for (unsigned transposed = 0; transposed < 1U << operands; ++transposed) {
      if (alternates && (std::popcount(transposed) % 2 == 0) != (type == ElementType::kF64))
        continue;
      SCOPED_TRACE(absl::StrCat(NameOf(type), ", mask of transposed operands ", transposed));
      type_ = type;
      transposed_ = transposed;
      body();
      if (HasFailure()) return;
    }
  }
}

absl::Status VariantTest::Run(const scheduler::Kernel& kernel, const std::vector<Operand>& operands,
                              const std::vector<scheduler::Scalar>& scalars, scheduler::Queue* on) {
  scheduler::Queue& chosen = on != nullptr ? *on : queue();
  std::vector<GuardedTile> guarded;
  std::vector<scheduler::PlacedTile> tiles(operands.size());
  guarded.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    guarded.emplace_back(*operands[i].values, operands[i].is_index ? ElementType::kI32 : type_,
                         (transposed_ >> i & 1) != 0);
    HETD_ASSIGN_OR_RETURN(tiles[i], guarded[i].Place(device(), chosen));
  }

  WaitingEpilogue epilogue(device(), chosen);
  absl::Status status = VariantFor(kernel, device().info())({.tiles = tiles,
                                                             .scalars = scalars,
                                                             .device = device(),
                                                             .queue = chosen,
                                                             .epilogue = &epilogue});
  for (GuardedTile& tile : guarded) status.Update(tile.Retrieve(chosen));
  status = epilogue.Finish(status);

  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].result != nullptr) guarded[i].Extract(*operands[i].result);
    EXPECT_TRUE(guarded[i].IsUnchanged()) << "a stray write in or around operand " << i;
  }
  return status;
}

}  // namespace hetd::conformance
