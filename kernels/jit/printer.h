// Writes a kernel out again, with a check at each subscript, in the C that every back end compiles.
//
// A pointer becomes a struct that carries its array's bounds. Each function first takes
// `int hetd_all`, which turns on the checks of the foreseen sites too, and `hetd_State* hetd_state`
// for a failure. An entry passes a constant for the first, so proved sites cost nothing. The
// dialect's preludes define what the text uses.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "kernels/jit/check_plan.h"
#include "kernels/jit/tree.h"

namespace hetd::jit {

// Put before each name that the user declares, since such as `dot` and `local` are taken in
// OpenCL C.
inline constexpr char kUserPrefix[] = "hetd_user_";

struct CheckedKernel {
  // The kernel, after the types, tables and helpers that it reaches.
  std::string text;
  // The type of each parameter after the indices. NAME_make makes a pointer of the type NAME.
  std::vector<std::string> parameter_types;
  // The names by which a fault tells arrays. The first are those of the parameters.
  std::vector<std::string> arrays;
  bool needs_f64 = false;
  bool always_checks = false;  // Some site is not foreseen.
  bool branches = false;       // One of those is not kClamped.
};

// `file` is the source's name, for the compilers' messages.
CheckedKernel Print(const Tree& tree, const Function& kernel, const CheckPlan& plan,
                    absl::string_view file);

}  // namespace hetd::jit
