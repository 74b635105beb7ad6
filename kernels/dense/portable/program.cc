#include "kernels/dense/portable/program.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::dense::portable {
namespace {

constexpr const char* kFiles[] = {
#include "common.cl.inc"
    ,
#include "vector.cl.inc"
    ,
#include "product.cl.inc"
    ,
#include "solve.cl.inc"
    ,
#include "lu.cl.inc"
};

}  // namespace

std::string Source(absl::string_view real) {
#define HETD_CONSTANT(name) absl::StrCat("enum { " #name " = ", static_cast<int>(name), " };\n")
  std::string source = absl::StrCat(
      "typedef ", real, " real;\n", HETD_CONSTANT(kGroupSize), HETD_CONSTANT(kLanes),
      HETD_CONSTANT(kGemmBlock), HETD_CONSTANT(kTriangle), HETD_CONSTANT(kExchangeColumns),
      HETD_CONSTANT(kFill), HETD_CONSTANT(kCopy), HETD_CONSTANT(kAxpy), HETD_CONSTANT(kSign),
      HETD_CONSTANT(kAlternate), HETD_CONSTANT(kSum), HETD_CONSTANT(kDot), HETD_CONSTANT(kMax));
#undef HETD_CONSTANT
  for (const char* file : kFiles) source += file;
  return source;
}

absl::StatusOr<Program> Program::Load(const scheduler::Launch& launch,
                                      scheduler::ElementType type) {
  static const std::string& f32_source = *new std::string(Source("float"));
  static const std::string& f64_source = *new std::string(Source("double"));
  const bool is_f64 = type == scheduler::ElementType::kF64;
  if (is_f64 && !launch.device.info().has_f64) {
    return absl::UnimplementedError(absl::StrCat(launch.device.info().name, " has no f64"));
  }
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program,
                        is_f64 ? launch.device.Load("dense.f64", f64_source)
                               : launch.device.Load("dense.f32", f32_source));
  return Program(launch, *program, is_f64);
}

void Program::Append(const PlacedTile& tile, Arguments& arguments) {
  arguments.insert(arguments.end(),
                   {tile.memory, tile.offset, tile.row_stride(), tile.col_stride()});
}

void Program::Append(const Blocking& blocking, Arguments& arguments) {
  arguments.insert(arguments.end(), {blocking.rows, blocking.cols, blocking.lanes_down,
                                     blocking.block_rows, blocking.block_cols});
}

void Program::Append(double value, Arguments& arguments) const {
  if (is_f64_) {
    arguments.emplace_back(value);
  } else {
    arguments.emplace_back(static_cast<float>(value));
  }
}

}  // namespace hetd::dense::portable
