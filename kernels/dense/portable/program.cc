#include "kernels/dense/portable/program.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/dense/portable/constants.h"
#include "kernels/dense/primitives/operations.h"

namespace hetd::dense::portable {
namespace {

constexpr const char* kFiles[] = {
#include "element.cl.inc"
    ,
#include "common.cl.inc"
    ,
#include "vector.cl.inc"
    ,
#include "product.cl.inc"
    ,
#include "solve.cl.inc"
    ,
#include "lu.cl.inc"
    ,
#include "cholesky.cl.inc"
    ,
#include "qr.cl.inc"
    ,
#include "library.cl.inc"
    ,
#include "redo.cl.inc"
};

#define HETD_NAMED(name) {#name, name}
constexpr std::pair<const char*, int> kConstants[] = {HETD_NAMED(kGroupSize),
                                                      HETD_NAMED(kLanes),
                                                      HETD_NAMED(kGemmBlock),
                                                      HETD_NAMED(kTriangle),
                                                      HETD_NAMED(kExchangeColumns),
                                                      HETD_NAMED(kSearchLength),
                                                      HETD_NAMED(kArgmax),
                                                      HETD_NAMED(kRedoColumns),
                                                      HETD_NAMED(kFill),
                                                      HETD_NAMED(kCopy),
                                                      HETD_NAMED(kAxpy),
                                                      HETD_NAMED(kScale),
                                                      HETD_NAMED(kSwap),
                                                      HETD_NAMED(kRotate),
                                                      HETD_NAMED(kTimes),
                                                      HETD_NAMED(kRealPart),
                                                      HETD_NAMED(kUnitLower),
                                                      HETD_NAMED(kSign),
                                                      HETD_NAMED(kAlternate),
                                                      HETD_NAMED(kHead),
                                                      HETD_NAMED(kTail),
                                                      HETD_NAMED(kSumOfModuli),
                                                      HETD_NAMED(kSumOfParts),
                                                      HETD_NAMED(kLargest),
                                                      HETD_NAMED(kLength),
                                                      HETD_NAMED(kLowerPart),
                                                      HETD_NAMED(kUpperPart),
                                                      HETD_NAMED(kNonzero)};
#undef HETD_NAMED

// The most elements that one work-item visits.
constexpr int64_t kSteps = 16;

int64_t PowerOfTwoAbove(int64_t size) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
}

std::string Assemble(ElementType type) {
  std::string source = absl::StrCat("typedef ", NeedsF64(type) ? "double" : "float",
                                    " real;\n#define IS_COMPLEX ", IsComplex(type) ? 1 : 0, "\n");
  for (const auto& [name, value] : kConstants)
    absl::StrAppend(&source, "enum { ", name, " = ", value, " };\n");
  for (const char* file : kFiles) source += file;
  return source;
}

}  // namespace

const std::string& Source(ElementType type) {
  static const auto* const kSources = [] {
    auto* const sources = new std::map<ElementType, std::string>;
    for (const auto each : {ElementType::kF32, ElementType::kF64, ElementType::kComplexF32,
                            ElementType::kComplexF64}) {
      (*sources)[each] = Assemble(each);
    }
    return sources;
  }();
  return kSources->at(type);
}

// The patch is square where the shape allows, which reads whole memory transactions whether or not
// the block is transposed. So the layout need not affect the order of a sum.
Blocking Blocking::Of(const Block& block) {
  const int64_t width = std::min<int64_t>(kLanes, PowerOfTwoAbove(block.cols));
  const int64_t lanes_down = std::min(kGroupSize / width, PowerOfTwoAbove(block.rows));
  const int64_t steps_down = std::min(kSteps, CeilDiv(block.rows, lanes_down));
  return {.rows = block.rows,
          .cols = block.cols,
          .lanes_down = static_cast<int32_t>(lanes_down),
          .block_rows = lanes_down * steps_down,
          .block_cols = kGroupSize / lanes_down * (kSteps / steps_down)};
}

}  // namespace hetd::dense::portable
