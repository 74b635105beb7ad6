// Rectangles of a buffer: what tasks and views name.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <type_traits>

namespace hetd {

enum class ElementType : uint8_t {
  kF32 = 1,
  kF64 = 2,
  kI32 = 3,
  kI64 = 4,
  kComplexF32 = 5,  // std::complex<float>
  kComplexF64 = 6,  // std::complex<double>
};

constexpr bool IsComplex(ElementType type) {
  return type == ElementType::kComplexF32 || type == ElementType::kComplexF64;
}

// The type of a complex element's parts. Any other type is its own.
constexpr ElementType PartOf(ElementType type) {
  if (!IsComplex(type)) return type;
  return type == ElementType::kComplexF32 ? ElementType::kF32 : ElementType::kF64;
}

// In bytes.
constexpr int64_t SizeOf(ElementType type) {
  constexpr int64_t kSizes[] = {0, 4, 8, 4, 8, 8, 16};
  return kSizes[static_cast<int>(type)];
}

constexpr const char* NameOf(ElementType type) {
  constexpr const char* kNames[] = {"?", "f32", "f64", "i32", "i64", "cf32", "cf64"};
  return kNames[static_cast<int>(type)];
}

template <typename T>
constexpr ElementType ElementTypeOf() {
  if constexpr (std::is_same_v<T, float>) {
    return ElementType::kF32;
  } else if constexpr (std::is_same_v<T, double>) {
    return ElementType::kF64;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return ElementType::kI32;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return ElementType::kComplexF32;
  } else if constexpr (std::is_same_v<T, std::complex<double>>) {
    return ElementType::kComplexF64;
  } else {
    static_assert(std::is_same_v<T, int64_t>,
                  "elements are float, double, their std::complex, int32_t or int64_t");
    return ElementType::kI64;
  }
}

// kWrite promises to set every element and to read none first.
enum class Access : uint8_t { kRead = 1, kWrite = 2, kReadWrite = 3 };

// A small value that does not own its buffer. Its rows and columns mean the same in either layout.
// Bounds are checked against the buffer when the tile is submitted or viewed.
class Tile {
 public:
  Tile() = default;

  ElementType type() const { return type_; }
  int64_t rows() const { return transposed_ ? region_.cols : region_.rows; }
  int64_t cols() const { return transposed_ ? region_.rows : region_.cols; }

  Tile Block(int64_t row, int64_t col, int64_t rows, int64_t cols) const {
    Tile part = *this;
    part.region_ = transposed_ ? Region{region_.row + col, region_.col + row, cols, rows}
                               : Region{region_.row + row, region_.col + col, rows, cols};
    return part;
  }
  Tile Rows(int64_t first, int64_t count) const { return Block(first, 0, count, cols()); }
  Tile Cols(int64_t first, int64_t count) const { return Block(0, first, rows(), count); }

  // The same elements with rows and columns exchanged. Nothing moves.
  Tile Transposed() const {
    Tile other = *this;
    other.transposed_ = !transposed_;
    return other;
  }

  // The conjugates of the elements, for a built-in kernel to read. A real tile is its own.
  Tile Conjugated() const {
    Tile other = *this;
    other.conjugated_ = IsComplex(type_) && !conjugated_;
    return other;
  }
  Tile Adjoint() const { return Transposed().Conjugated(); }

  // The rectangle in the buffer's own rows and columns.
  struct Region {
    int64_t row = 0;
    int64_t col = 0;
    int64_t rows = 0;
    int64_t cols = 0;
  };
  uint64_t buffer_id() const { return buffer_id_; }
  const Region& region() const { return region_; }
  bool transposed() const { return transposed_; }
  bool conjugated() const { return conjugated_; }

 private:
  friend class Buffer;
  Tile(uint64_t buffer_id, ElementType type, int64_t rows, int64_t cols)
      : buffer_id_(buffer_id), region_{0, 0, rows, cols}, type_(type) {}

  uint64_t buffer_id_ = 0;
  Region region_;
  ElementType type_ = ElementType::kF64;
  bool transposed_ = false;
  bool conjugated_ = false;
};

// A tile cut into blocks of one size, smaller at the far edges: `a(i, j)` is block (i, j).
class TileGrid {
 public:
  // A size below 1 counts as 1.
  TileGrid(const Tile& whole, int64_t height, int64_t width)
      : whole_(whole), height_(std::max<int64_t>(height, 1)), width_(std::max<int64_t>(width, 1)) {}
  TileGrid(const Tile& whole, int64_t edge) : TileGrid(whole, edge, edge) {}

  // Counted in blocks.
  int64_t rows() const { return (whole_.rows() - 1) / height_ + 1; }
  int64_t cols() const { return (whole_.cols() - 1) / width_ + 1; }

  Tile operator()(int64_t i, int64_t j = 0) const {
    return whole_.Block(i * height_, j * width_, std::min(height_, whole_.rows() - i * height_),
                        std::min(width_, whole_.cols() - j * width_));
  }

 private:
  Tile whole_;
  int64_t height_;
  int64_t width_;
};

}  // namespace hetd
