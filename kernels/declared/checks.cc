#include "kernels/declared/checks.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "scheduler/operation/kernel.h"

namespace hetd::declared {
namespace {

using scheduler::Call;
using scheduler::Tile;

template <typename... Words>
absl::Status Refuse(const Call& call, size_t tile, const Words&... words) {
  return absl::InvalidArgumentError(absl::StrCat(call.kernel->tiles[tile].name, words...));
}

std::string ShapeOf(int64_t rows, int64_t cols) { return absl::StrCat(rows, " x ", cols); }

// "f32, f64 or i32"
std::string Alternatives(TypeSet types) {
  std::vector<std::string> names;
  for (const ElementType type : {kF32, kF64, kCf32, kCf64, kI32, kI64}) {
    if (types.contains(type)) names.emplace_back(NameOf(type));
  }
  if (names.size() == 1) return names.front();
  return absl::StrCat(absl::StrJoin(names.begin(), names.end() - 1, ", "), " or ", names.back());
}

}  // namespace

absl::Status WrongType(const Call& call, size_t tile, TypeSet wanted) {
  const ElementType given = call.tile(tile).type();
  return Refuse(call, tile, " is ", NameOf(given), ", not ", Alternatives(wanted));
}

absl::Status WrongShape(const Call& call, size_t tile, int64_t rows, int64_t cols) {
  const Tile& given = call.tile(tile);
  return Refuse(call, tile, " is ", ShapeOf(given.rows(), given.cols()), ", not ",
                ShapeOf(rows, cols));
}

absl::Status CheckTall(const Call& call, size_t tile) {
  const Tile& given = call.tile(tile);
  if (given.rows() >= given.cols()) return absl::OkStatus();
  return Refuse(call, tile, " is ", ShapeOf(given.rows(), given.cols()),
                ", and needs at least as many rows as columns");
}

absl::Status CheckCompact(const Call& call, size_t tile) {
  const Tile& given = call.tile(tile);
  if (!given.transposed && (given.cols() == 1 || given.buffer->stride() == given.rows())) {
    return absl::OkStatus();
  }
  return Refuse(call, tile, " must be column-major and with no gaps, unlike ", given.ToString());
}

absl::Status CheckWhole(const Call& call, size_t tile) {
  const Tile& given = call.tile(tile);
  if (given.rect == given.buffer->bounds()) return absl::OkStatus();
  return Refuse(call, tile, " must be a whole buffer, unlike ", given.ToString());
}

absl::Status CheckReal(const Call& call, size_t scalar) {
  if (call.scalars[scalar].imag() == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(call.kernel->scalars[scalar].name, " must be real"));
}

absl::Status IsNot(const Call& call, size_t tile, const char* kind) {
  return Refuse(call, tile, " is not ", kind);
}

}  // namespace hetd::declared
