#include "client/c/arguments.h"

#include <complex>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/c/boundary.h"
#include "client/c/handles.h"

namespace hetd::c {
namespace {

// hetd.f90 holds one as nine words.
static_assert(sizeof(hetd_arg) == 9 * sizeof(int64_t));

// Zeros are no argument. The functions that make one cannot fail, so the last two stand for that.
enum Kind : int64_t {
  kInteger = 1,
  kReal,
  kComplex,
  kParameter,
  kArray,
  kByTile,
  kOmitted,
  kNullName,
  kLongName,
};

bool IsTile(const hetd_arg& arg) { return arg.kind == kArray || arg.kind == kByTile; }

// For an argument that cannot be used where it is.
absl::Status Refusal(const std::string& name, const hetd_arg& arg) {
  const char* why = "was not made by one of hetd's functions for arguments";
  if (arg.kind == kNullName) why = "is a parameter whose name is null";
  if (arg.kind == kLongName) why = "is a parameter whose name has more than 63 bytes";
  if (arg.kind == kOmitted) why = "is omitted, which only an operation's tile may be";
  if (arg.kind == kArray) why = "is an array, and must be a number";
  if (arg.kind == kByTile) why = "is an array by tiles, which only a loop's argument may be";
  if (IsTile(arg) && arg.as.array.tile.buffer == nullptr) why = "is an array whose buffer is null";
  return absl::InvalidArgumentError(absl::StrCat(name, " ", why));
}

// Counted from 1, which reads the same in C and in Fortran.
absl::Status Refusal(const char* what, int index, int count, const hetd_arg& arg) {
  return Refusal(absl::StrCat(what, " ", index + 1, " of ", count), arg);
}

std::optional<Scalar> ScalarIn(const hetd_arg& arg) {
  switch (arg.kind) {
    case kInteger:
      return arg.as.integer;
    case kReal:
      return arg.as.parts[0];
    case kComplex:
      return std::complex(arg.as.parts[0], arg.as.parts[1]);
    case kParameter:
      return Parameter{std::string(arg.as.name, strnlen(arg.as.name, sizeof arg.as.name))};
    default:
      return std::nullopt;
  }
}

// Its buffer is not null.
Tile TileIn(const hetd_tile& tile) {
  Tile part = tile.buffer->buffer.tile().Block(tile.row, tile.col, tile.rows, tile.cols);
  if (tile.transposed) part = part.Transposed();
  return tile.conjugated ? part.Conjugated() : part;
}

}  // namespace

absl::StatusOr<Tile> ToTile(const char* name, const hetd_tile& tile) {
  if (tile.buffer != nullptr) return TileIn(tile);
  return absl::InvalidArgumentError(absl::StrCat("the buffer of ", name, " is null"));
}

absl::StatusOr<Scalar> ToScalar(const char* name, const hetd_arg& arg) {
  if (std::optional<Scalar> scalar = ScalarIn(arg)) return *std::move(scalar);
  return Refusal(name, arg);
}

absl::StatusOr<ElementType> ToType(hetd_type type) {
  static_assert(HETD_F32 == static_cast<int>(ElementType::kF32) &&
                HETD_CF64 == static_cast<int>(ElementType::kComplexF64));
  if (type >= HETD_F32 && type <= HETD_CF64) return static_cast<ElementType>(type);
  return IsNoChoice("the type", type,
                    "HETD_F32, HETD_F64, HETD_I32, HETD_I64, HETD_CF32 or HETD_CF64");
}

absl::StatusOr<Reduction> ToReduction(int reduction) {
  if (reduction == HETD_SUM) return Reduction::kSum;
  if (reduction == HETD_MIN) return Reduction::kMin;
  if (reduction == HETD_MAX) return Reduction::kMax;
  return IsNoChoice("the reduction", reduction, "HETD_SUM, HETD_MIN or HETD_MAX");
}

absl::StatusOr<Range> ToRange(int dimensions, const int64_t* extents) {
  HETD_RETURN_IF_ERROR(CheckArray("extents", extents, dimensions));
  Range range;
  range.extents.assign(extents, extents + dimensions);
  return range;
}

absl::StatusOr<Range> ToRange(int dimensions, const hetd_arg* extents) {
  HETD_RETURN_IF_ERROR(CheckArray("extents", extents, dimensions));
  Range range;
  for (int i = 0; i < dimensions; ++i) {
    std::optional<Scalar> extent = ScalarIn(extents[i]);
    if (!extent) return Refusal("extent", i, dimensions, extents[i]);
    range.extents.push_back(*std::move(extent));
  }
  return range;
}

absl::StatusOr<std::vector<Argument>> ToArguments(int count, const hetd_arg* args) {
  HETD_RETURN_IF_ERROR(CheckArray("args", args, count));
  std::vector<Argument> arguments;
  arguments.reserve(count);
  for (int i = 0; i < count; ++i) {
    const hetd_arg& arg = args[i];
    if (IsTile(arg) && arg.as.array.tile.buffer != nullptr) {
      const Tile tile = TileIn(arg.as.array.tile);
      if (arg.kind == kArray) {
        arguments.emplace_back(tile);
      } else {
        arguments.emplace_back(ByTile{tile, arg.as.array.halo, arg.as.array.elements});
      }
    } else if (const std::optional<Scalar> scalar = ScalarIn(arg)) {
      arguments.emplace_back(*scalar);
    } else {
      return Refusal("argument", i, count, arg);
    }
  }
  return arguments;
}

absl::Status ToTask(const char* operation, int count, const hetd_arg* args, Task& task) {
  HETD_REQUIRE(operation);
  HETD_RETURN_IF_ERROR(CheckArray("args", args, count));
  task.kernel = operation;
  for (int i = 0; i < count; ++i) {
    const hetd_arg& arg = args[i];
    if (arg.kind == kArray && arg.as.array.tile.buffer != nullptr) {
      task.operands.push_back({TileIn(arg.as.array.tile)});
    } else if (arg.kind == kOmitted) {
      task.operands.emplace_back();
    } else if (std::optional<Scalar> scalar = ScalarIn(arg)) {
      task.scalars.push_back(*std::move(scalar));
    } else {
      return Refusal("argument", i, count, arg);
    }
  }
  return absl::OkStatus();
}

absl::Status Apply(const hetd_run_options* given, RunOptions& options) {
  if (given == nullptr) return absl::OkStatus();
  options.on = DevicesIn(given->on);
  HETD_ASSIGN_OR_RETURN(options.timeout, ToTimeout(given->timeout));
  const int count = given->parameter_count;
  HETD_RETURN_IF_ERROR(CheckArray("parameters", given->parameters, count));
  for (int i = 0; i < count; ++i) {
    const auto& [parameter, value] = given->parameters[i];
    if (parameter.kind == kNullName || parameter.kind == kLongName)
      return Refusal("binding", i, count, parameter);
    if (parameter.kind != kParameter) {
      return absl::InvalidArgumentError(
          absl::StrCat("binding ", i + 1, " of ", count, " does not begin with a parameter"));
    }
    const std::string name = std::get<Parameter>(ScalarIn(parameter)->value()).name;
    const std::optional<Scalar> number = ScalarIn(value);
    if (!number) return Refusal("the value of binding", i, count, value);
    if (!options.parameters.emplace(name, *number).second)
      return absl::InvalidArgumentError(absl::StrCat("parameter \"", name, "\" is given twice"));
  }
  return absl::OkStatus();
}

}  // namespace hetd::c

namespace c = hetd::c;

hetd_arg hetd_integer(int64_t value) { return {c::kInteger, {.integer = value}}; }
hetd_arg hetd_real(double value) { return {c::kReal, {.parts = {value, 0}}}; }
hetd_arg hetd_complex(double real, double imaginary) {
  return {c::kComplex, {.parts = {real, imaginary}}};
}
hetd_arg hetd_array(const hetd_buffer* buffer) { return hetd_part(hetd_whole(buffer)); }
hetd_arg hetd_part(hetd_tile tile) { return {c::kArray, {.array = {tile, 0, 0}}}; }
hetd_arg hetd_by_tile(hetd_tile tile, int64_t halo, int64_t elements) {
  return {c::kByTile, {.array = {tile, halo, elements}}};
}
hetd_arg hetd_omitted() { return {c::kOmitted, {}}; }

hetd_arg hetd_parameter(const char* name) {
  if (name == nullptr) return {c::kNullName, {}};
  hetd_arg arg = {c::kParameter, {.name = {}}};
  const size_t length = strnlen(name, sizeof arg.as.name);
  if (length == sizeof arg.as.name) return {c::kLongName, {}};
  std::memcpy(arg.as.name, name, length);
  return arg;
}
