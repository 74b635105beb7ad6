#include "client/fem/arrays.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/formats/npy_dense.h"

namespace hetd::fem {
namespace {

using Shape = std::vector<int64_t>;

absl::StatusOr<std::vector<double>> ReadArray(const std::string& path,
                                              const std::vector<Shape>& shapes) {
  HETD_ASSIGN_OR_RETURN(formats::InputFile file, formats::InputFile::Open(path));
  HETD_ASSIGN_OR_RETURN(const formats::NpyHeader header, formats::ReadNpyHeader(file));
  if (std::ranges::count(shapes, header.shape) == 0) {
    const auto print = [](std::string* out, const Shape& shape) {
      absl::StrAppend(out, "(", absl::StrJoin(shape, ", "), shape.size() == 1 ? ",)" : ")");
    };
    return file.Refuse(absl::StrCat("the shape is ",
                                    absl::StrJoin(std::vector<Shape>{header.shape}, "", print),
                                    ", and must be ", absl::StrJoin(shapes, " or ", print)));
  }
  std::vector<double> values(header.data_bytes() / header.element_bytes);
  HETD_RETURN_IF_ERROR(
      formats::ReadElements(file, header, [&](absl::Span<const int64_t> index, double value) {
        values[index.size() == 1 ? index[0] : index[0] * header.shape[1] + index[1]] = value;
        return std::isfinite(value);
      }));
  return values;
}

}  // namespace

absl::StatusOr<std::vector<double>> ArrayOf(absl::string_view flag, const Values& given,
                                            const std::vector<Shape>& shapes) {
  if (const auto* path = std::get_if<std::string>(&given)) return ReadArray(*path, shapes);
  const auto* array = std::get_if<std::vector<double>>(&given);
  std::vector<double> values = array != nullptr ? *array : std::vector{std::get<double>(given)};
  std::vector<int64_t> counts(shapes.size());
  std::ranges::transform(shapes, counts.begin(), [](const Shape& shape) {
    return shape.size() == 1 ? shape[0] : shape[0] * shape[1];
  });
  if (std::ranges::count(counts, std::ssize(values)) == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, ": expected ", absl::StrJoin(counts, " or "), " values, not ", values.size()));
  }
  const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
  if (bad == values.end()) return values;
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": value ", bad - values.begin(), " is not finite"));
}

}  // namespace hetd::fem
