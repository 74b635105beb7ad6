// Buffers, tiles and views, for C.
#include <complex>
#include <memory>
#include <type_traits>
#include <utility>

#include "client/c/arguments.h"
#include "client/c/boundary.h"
#include "client/c/handles.h"

namespace hetd::c {
namespace {

template <typename T>
absl::Status Hold(absl::StatusOr<View<T>> opened, hetd_view& view) {
  HETD_RETURN_IF_ERROR(opened.status());
  const auto held = std::make_shared<View<T>>(*std::move(opened));
  auto* const hold = new hetd_hold{held};
  view = {const_cast<std::remove_const_t<T>*>(held->data()),
          held->rows(),
          held->cols(),
          held->row_stride(),
          held->col_stride(),
          hold};
  return absl::OkStatus();
}

template <typename T>
absl::Status OpenAs(const Buffer& buffer, const Tile& tile, int access, hetd_view& view) {
  if (access == HETD_READ) return Hold(buffer.Read<T>({.tile = tile}), view);
  if (access == HETD_WRITE) return Hold(buffer.Write<T>({.tile = tile}), view);
  if (access == HETD_OVERWRITE) return Hold(buffer.Overwrite<T>({.tile = tile}), view);
  return IsNoChoice("the access", access, "HETD_READ, HETD_WRITE or HETD_OVERWRITE");
}

auto* OpenerFor(ElementType type) {
  if (type == ElementType::kF32) return OpenAs<float>;
  if (type == ElementType::kF64) return OpenAs<double>;
  if (type == ElementType::kI32) return OpenAs<int32_t>;
  if (type == ElementType::kI64) return OpenAs<int64_t>;
  if (type == ElementType::kComplexF32) return OpenAs<std::complex<float>>;
  return OpenAs<std::complex<double>>;
}

// A place that overflows becomes one that no buffer has.
int64_t Offset(int64_t first, int64_t more) {
  int64_t sum = 0;
  return __builtin_add_overflow(first, more, &sum) ? -1 : sum;
}

}  // namespace
}  // namespace hetd::c

namespace c = hetd::c;

hetd_code hetd_buffer_create(const hetd_job* job, hetd_type type, int64_t rows, int64_t cols,
                             const hetd_buffer_options* options, hetd_buffer** buffer) {
  return c::Make(__func__, buffer, [&]() -> absl::StatusOr<hetd_buffer> {
    HETD_REQUIRE(job);
    hetd::BufferSpec spec{.rows = rows, .cols = cols};
    HETD_ASSIGN_OR_RETURN(spec.type, c::ToType(type));
    if (options != nullptr) {
      if (options->row_major) spec.options.layout = hetd::Layout::kRowMajor;
      spec.options.stride = options->stride;
      spec.options.scratch = options->scratch != 0;
      spec.options.name = c::OrEmpty(options->name);
    }
    HETD_ASSIGN_OR_RETURN(hetd::Buffer created, job->job->CreateBuffer(spec));
    return hetd_buffer{std::move(created)};
  });
}

void hetd_buffer_free(hetd_buffer* buffer) { delete buffer; }

hetd_tile hetd_whole(const hetd_buffer* buffer) {
  if (buffer == nullptr) return {};
  return {.buffer = buffer, .rows = buffer->buffer.rows(), .cols = buffer->buffer.cols()};
}

hetd_tile hetd_block(hetd_tile tile, int64_t row, int64_t col, int64_t rows, int64_t cols) {
  if (tile.transposed) {
    std::swap(row, col);
    std::swap(rows, cols);
  }
  tile.row = c::Offset(tile.row, row);
  tile.col = c::Offset(tile.col, col);
  tile.rows = rows;
  tile.cols = cols;
  return tile;
}

hetd_tile hetd_transposed(hetd_tile tile) {
  tile.transposed = !tile.transposed;
  return tile;
}

hetd_tile hetd_conjugated(hetd_tile tile) {
  tile.conjugated = !tile.conjugated;
  return tile;
}

hetd_code hetd_tile_shape(hetd_tile tile, hetd_shape* shape) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(shape);
    *shape = {};
    HETD_ASSIGN_OR_RETURN(const hetd::Tile part, c::ToTile("the tile", tile));
    const bool by_rows = tile.buffer->buffer.spec().options.layout == hetd::Layout::kRowMajor;
    *shape = {part.rows(), part.cols(), static_cast<hetd_type>(part.type()),
              by_rows != part.transposed()};
    return absl::OkStatus();
  });
}

hetd_code hetd_view_open(hetd_tile tile, hetd_type type, int access, hetd_view* view) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(view);
    *view = {};
    HETD_ASSIGN_OR_RETURN(const hetd::Tile part, c::ToTile("the tile", tile));
    HETD_ASSIGN_OR_RETURN(const hetd::ElementType element, c::ToType(type));
    return c::OpenerFor(element)(tile.buffer->buffer, part, access, *view);
  });
}

void hetd_view_close(hetd_view* view) {
  if (view != nullptr) delete std::exchange(*view, {}).hold;
}
