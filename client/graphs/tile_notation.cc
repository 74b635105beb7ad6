#include "client/graphs/tile_notation.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/formats/input_file.h"

namespace hetd::graphs {
namespace {

// The one or two items of a selector, whose opening bracket has been consumed.
absl::StatusOr<std::vector<absl::string_view>> ConsumeItems(absl::string_view& rest, char closer) {
  const size_t end = rest.find(closer);
  if (end == absl::string_view::npos) {
    return absl::InvalidArgumentError(absl::StrFormat("'%c' is missing", closer));
  }
  std::vector<absl::string_view> items = absl::StrSplit(rest.substr(0, end), ',');
  rest.remove_prefix(end + 1);
  if (items.size() > 2) return absl::InvalidArgumentError("a tile has only rows and columns");
  return items;
}

absl::StatusOr<int64_t> ParseIndex(absl::string_view text, int64_t least, int64_t most) {
  int64_t index = 0;
  if (absl::SimpleAtoi(text, &index) && index >= least && index <= most) return index;
  return absl::InvalidArgumentError(
      absl::StrFormat("expected an index from %d to %d, not %s", least, most,
                      formats::Quote(absl::StripAsciiWhitespace(text))));
}

struct Range {
  int64_t begin;
  int64_t end;
};

absl::StatusOr<Range> ParseRange(absl::string_view text, int64_t extent) {
  const size_t colon = text.find(':');
  if (colon == absl::string_view::npos) {
    HETD_ASSIGN_OR_RETURN(const int64_t index, ParseIndex(text, 0, extent - 1));
    return Range{index, index + 1};
  }
  Range range = {0, extent};
  if (const auto begin = absl::StripAsciiWhitespace(text.substr(0, colon)); !begin.empty()) {
    HETD_ASSIGN_OR_RETURN(range.begin, ParseIndex(begin, 0, extent - 1));
  }
  if (const auto end = absl::StripAsciiWhitespace(text.substr(colon + 1)); !end.empty()) {
    HETD_ASSIGN_OR_RETURN(range.end, ParseIndex(end, range.begin + 1, extent));
  }
  return range;
}

absl::StatusOr<Tile> SelectRectangle(const Tile& tile, absl::string_view& rest) {
  HETD_ASSIGN_OR_RETURN(const auto items, ConsumeItems(rest, ']'));
  HETD_ASSIGN_OR_RETURN(const Range rows, ParseRange(items[0], tile.rows()));
  HETD_ASSIGN_OR_RETURN(const Range cols,
                        ParseRange(items.size() == 2 ? items[1] : ":", tile.cols()));
  return tile.Block(rows.begin, cols.begin, rows.end - rows.begin, cols.end - cols.begin);
}

absl::StatusOr<Tile> SelectBlock(const Tile& tile, const GraphBuffer& buffer,
                                 absl::string_view& rest) {
  const auto& edges = buffer.declaration->tile();
  if (edges.empty()) return absl::InvalidArgumentError("the buffer declares no tile size");
  const int64_t height = edges[0];
  const int64_t width = edges[edges.size() - 1];
  const TileGrid grid =
      tile.transposed() ? TileGrid(tile, width, height) : TileGrid(tile, height, width);
  HETD_ASSIGN_OR_RETURN(const auto items, ConsumeItems(rest, ')'));
  HETD_ASSIGN_OR_RETURN(const int64_t i, ParseIndex(items[0], 0, grid.rows() - 1));
  HETD_ASSIGN_OR_RETURN(const int64_t j,
                        ParseIndex(items.size() == 2 ? items[1] : "0", 0, grid.cols() - 1));
  return grid(i, j);
}

std::optional<Access> ConsumeAccess(absl::string_view& rest) {
  if (absl::ConsumePrefix(&rest, "in ")) return Access::kRead;
  if (absl::ConsumePrefix(&rest, "out ")) return Access::kWrite;
  if (absl::ConsumePrefix(&rest, "inout ")) return Access::kReadWrite;
  return std::nullopt;
}

absl::StatusOr<Operand> Parse(absl::string_view text, const GraphBuffers& buffers) {
  absl::string_view rest = absl::StripAsciiWhitespace(text);
  const std::optional<Access> access = ConsumeAccess(rest);
  const size_t name_end = std::min(rest.find_first_of("[(."), rest.size());
  const std::string name(absl::StripAsciiWhitespace(rest.substr(0, name_end)));
  rest.remove_prefix(name_end);
  const auto found = buffers.find(name);
  if (found == buffers.end()) return Unknown("buffer", name);

  Tile tile = *found->second.buffer;
  for (; !rest.empty(); rest = absl::StripLeadingAsciiWhitespace(rest)) {
    if (absl::ConsumePrefix(&rest, "[")) {
      HETD_ASSIGN_OR_RETURN(tile, SelectRectangle(tile, rest));
    } else if (absl::ConsumePrefix(&rest, "(")) {
      HETD_ASSIGN_OR_RETURN(tile, SelectBlock(tile, found->second, rest));
    } else if (absl::ConsumePrefix(&rest, ".T")) {
      tile = tile.Transposed();
    } else if (absl::ConsumePrefix(&rest, ".H")) {
      tile = tile.Adjoint();
    } else {
      return absl::InvalidArgumentError("expected [rows, columns], (i, j), .T or .H, not " +
                                        formats::Quote(rest));
    }
  }
  return Operand{tile, access};
}

}  // namespace

absl::StatusOr<Operand> ParseOperand(absl::string_view text, const GraphBuffers& buffers) {
  absl::StatusOr<Operand> operand = Parse(text, buffers);
  return operand.ok() ? operand : WithContext("tile " + formats::Quote(text), operand.status());
}

}  // namespace hetd::graphs
