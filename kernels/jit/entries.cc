// What follows the user's text has only names that begin with hetd_, out of their macros' way.
#include "kernels/jit/entries.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"

namespace hetd::jit {
namespace {

using absl::Substitute;
using List = std::vector<std::string>;

constexpr char kHostDialect[] =
#include "host_dialect.inl.inc"
    ;
constexpr char kDeviceDialect[] =
#include "device_dialect.cl.inc"
    ;
constexpr char kEntryLines[] = "#line 1 \"(the loop round the kernel)\"\n";

constexpr const char* kUnaryMaths[] = {
    "acos", "acosh", "asin",  "asinh", "atan", "atanh", "cbrt",   "ceil", "cos",    "cosh",  "erf",
    "erfc", "exp",   "exp2",  "expm1", "fabs", "floor", "lgamma", "log",  "log10",  "log1p", "log2",
    "logb", "rint",  "round", "sin",   "sinh", "sqrt",  "tan",    "tanh", "tgamma", "trunc"};
constexpr const char* kBinaryMaths[] = {"atan2", "copysign", "fdim",      "fmax", "fmin",
                                        "fmod",  "hypot",    "nextafter", "pow",  "remainder"};

// The run-time compilers of CUDA and HIP have no headers.
constexpr std::pair<const char*, const char*> kConstants[] = {
    {"NAN", "(INFINITY - INFINITY)"},
    {"M_PI", "3.14159265358979323846"},
    {"M_E", "2.7182818284590452354"},
    {"M_SQRT2", "1.41421356237309504880"},
    {"M_LN2", "0.69314718055994530942"},
    {"FLT_MAX", "3.40282346638528859812e+38f"},
    {"FLT_MIN", "1.17549435082228750797e-38f"},
    {"FLT_EPSILON", "1.1920928955078125e-7f"},
    {"DBL_MAX", "1.79769313486231570815e+308"},
    {"DBL_MIN", "2.22507385850720138309e-308"},
    {"DBL_EPSILON", "2.22044604925031308085e-16"},
    {"INT_MAX", "2147483647"},
    {"INT_MIN", "(-INT_MAX - 1)"},
    {"LONG_MAX", "9223372036854775807L"},
    {"LONG_MIN", "(-LONG_MAX - 1)"},
};

// OpenCL C lacks C's names for the f32 forms, and a driver may have any of these as a macro.
std::string DeviceMaths() {
  std::string code;
  for (const char* name : kUnaryMaths) {
    code += Substitute(R"(HETD_WRAP_UNARY(hetd_$0, $0)
#undef $0
#define $0(a) hetd_$0(hetd_real(a))
#define $0f(a) hetd_$0((float)(a))
)",
                       name);
  }
  for (const char* name : kBinaryMaths) {
    code += Substitute(R"(HETD_WRAP_BINARY(hetd_$0, $0)
#undef $0
#define $0(a, b) hetd_$0(hetd_real(a), hetd_real(b))
#define $0f(a, b) hetd_$0((float)(a), (float)(b))
)",
                       name);
  }
  for (const auto& [name, value] : kConstants) {
    code += Substitute("#ifndef $0\n#define $0 $1\n#endif\n", name, value);
  }
  return code;
}

std::string TypeOf(const Parameter& parameter) {
  const char* element = DialectName(parameter.type);
  if (!parameter.access) return element;
  return absl::StrCat(Writes(*parameter.access) ? "" : "const ", element, "*");
}

std::string Commas(const List& items) { return absl::StrJoin(items, ", "); }

// The arrays can be `restrict`, since one that is written overlaps no other. A compiler heeds that
// only on a function's own parameters, and so there are two functions.
std::string HostEntryFor(const Signature& kernel) {
  List declared, unpacked, passed;
  for (int axis = 0; axis < kernel.dimensions; ++axis)
    passed.push_back(Substitute("hetd_i$0", axis));
  for (int i = 0; i < std::ssize(kernel.parameters); ++i) {
    const bool is_array = kernel.parameters[i].access.has_value();
    const std::string type = TypeOf(kernel.parameters[i]);
    declared.push_back(Substitute(", $0$1 hetd_p$2", type, is_array ? " __restrict" : "", i));
    unpacked.push_back(is_array ? Substitute(", ($0)hetd_arguments[$1]", type, i)
                                : Substitute(", *($0*)hetd_arguments[$1]", type, i));
    passed.push_back(Substitute("hetd_p$0", i));
  }
  const std::string loop = kernel.result
                               ? Substitute(
                                     "hetd_reduce(hetd_box, hetd_from, hetd_to, hetd_reduction, "
                                     "($0*)hetd_result",
                                     DialectName(*kernel.result))
                               : "hetd_for(hetd_box, hetd_from, hetd_to";
  return Substitute(R"(
__attribute__((__noinline__, __flatten__)) static void $0_body(
    hetd_Box hetd_box, long hetd_from, long hetd_to, int hetd_reduction, void* hetd_result$1) {
  $2, [=](long hetd_i0, long hetd_i1, long hetd_i2) { return $3($4); });
}
extern "C" void $0(const hetd_Box* hetd_box, long hetd_from, long hetd_to,
                   void* const* hetd_arguments, int hetd_reduction, void* hetd_result) {
  $0_body(*hetd_box, hetd_from, hetd_to, hetd_reduction, hetd_result$5);
}
)",
                    EntryName(kernel), absl::StrJoin(declared, ""), loop, kernel.name,
                    Commas(passed), absl::StrJoin(unpacked, ""));
}

std::string DeviceEntryFor(const Signature& kernel) {
  List declared, passed;
  std::string nest;
  for (int axis = 0; axis < kernel.dimensions; ++axis) {
    declared.push_back(Substitute("long hetd_first$0, long hetd_end$0", axis));
    passed.push_back(Substitute("hetd_i$0", axis));
    const std::string start = Substitute("long hetd_i$0 = hetd_first$0 + HETD_PLACE($0);", axis);
    if (kernel.result) {
      nest.insert(0, Substitute("for ($1 hetd_i$0 < hetd_end$0; hetd_i$0 += HETD_STEP($0))\n", axis,
                                start));
    } else {
      nest += Substitute("const $1 if (hetd_i$0 >= hetd_end$0) return;\n", axis, start);
    }
  }
  for (int i = 0; i < std::ssize(kernel.parameters); ++i) {
    const bool is_array = kernel.parameters[i].access.has_value();
    const std::string type = TypeOf(kernel.parameters[i]);
    declared.push_back(is_array ? Substitute("GLOBAL $0 hetd_p$1, long hetd_offset$1", type, i)
                                : Substitute("$0 hetd_p$1", type, i));
    passed.push_back(is_array ? Substitute("hetd_p$0 + hetd_offset$0", i)
                              : Substitute("hetd_p$0", i));
  }
  const std::string call = Substitute("$0($1)", kernel.name, Commas(passed));
  if (!kernel.result) {
    return Substitute("HETD_ENTRY void $0($1) {\n$2$3;\n}\n", EntryName(kernel), Commas(declared),
                      nest, call);
  }
  return Substitute(R"(
HETD_ENTRY void $0($1, int hetd_reduction, HETD_RESULT hetd_value,
                   GLOBAL HETD_RESULT* hetd_results, long hetd_offset) {
  LOCAL_ARRAY HETD_RESULT hetd_shared[HETD_GROUP_ITEMS];
  $2 hetd_value = hetd_combine(hetd_reduction, hetd_value, $3);
  hetd_store_group(hetd_reduction, hetd_value, hetd_shared, hetd_results + hetd_offset);
}
)",
                    EntryName(kernel), Commas(declared), nest, call);
}

}  // namespace

std::string EntryName(const Signature& kernel) { return "hetd_loop_" + kernel.name; }

std::string HostCode(const Source& source) {
  std::string code = absl::StrCat(kHostDialect, source.Text(), kEntryLines);
  for (const Signature& kernel : source.kernels()) code += HostEntryFor(kernel);
  return code;
}

std::string DeviceCode(const Source& source, const Signature& kernel) {
  std::string code = Substitute("#define HETD_GROUP_ITEMS $0\n", kGroupItems);
  if (kernel.result) code += Substitute("#define HETD_RESULT $0\n", DialectName(*kernel.result));
  absl::StrAppend(&code, kDeviceDialect, DeviceMaths(), source.TextFor(kernel), kEntryLines,
                  DeviceEntryFor(kernel));
  return code;
}

}  // namespace hetd::jit
