#include "kernels/jit/entries.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"

namespace hetd::jit {
namespace {

using absl::Substitute;

constexpr char kHostDialect[] =
#include "host_dialect.inl.inc"
    ;
constexpr char kHostLoops[] =
#include "host_loops.inl.inc"
    ;
constexpr char kDeviceDialect[] =
#include "device_dialect.cl.inc"
    ;
constexpr char kDeviceReduction[] =
#include "device_reduction.cl.inc"
    ;
constexpr char kChecks[] =
#include "checks.inl.inc"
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

bool HasIntegerResult(const Signature& kernel) { return kernel.result && !IsReal(*kernel.result); }

// The type in which an entry takes parameter `i`.
std::string BareType(const Source::Kernel& kernel, int i) {
  return kernel.checked.parameter_types[i] + (kernel.signature.parameters[i].access ? "_Bare" : "");
}

// One iteration, from hetd_all, the state, and each hetd_iAXIS and hetd_pNUMBER. Its arrays' bounds
// are those that each hetd_wNUMBER gives the last index `layer`, or none if that is empty.
std::string CallOf(const Source::Kernel& kernel, absl::string_view layer) {
  const Signature& signature = kernel.signature;
  std::string call = absl::StrCat(kUserPrefix, signature.name, "(hetd_all, hetd_state");
  for (int axis = 0; axis < signature.dimensions; ++axis) absl::StrAppend(&call, ", hetd_i", axis);
  for (int i = 0; i < std::ssize(signature.parameters); ++i) {
    if (!signature.parameters[i].access) {
      call += Substitute(", hetd_p$0", i);
      continue;
    }
    const std::string bounds = Substitute("hetd_window_first($0), hetd_window_end($0)",
                                          Substitute("hetd_all, hetd_w$0, $1", i, layer));
    call += Substitute(", $1_make(hetd_p$0, 0, $2, $0)", i, kernel.checked.parameter_types[i],
                       layer.empty() ? "0, 0" : bounds);
  }
  return call + ")";
}

// The statement that runs a HostEntry's iterations.
std::string HostLoopFor(const Source::Kernel& kernel, Checks checks) {
  const Signature& signature = kernel.signature;
  const bool branches = kernel.checked.branches;
  std::string arguments = "hetd_box, hetd_from, hetd_to";
  int64_t lanes = 0;
  if (signature.result) {
    // Several vectors, or for a loop that cannot vectorise, as many as registers hold.
    lanes = branches ? 8 : 256 / SizeOf(*signature.result);
    absl::StrAppend(&arguments, ", hetd_reduction, (",
                    HasIntegerResult(signature) ? "__int128" : DialectName(*signature.result),
                    "*)hetd_result");
  }
  if (checks == Checks::kAll) {
    return Substitute(
        "$0($1, hetd_is_tiled, [=](long hetd_i0, long hetd_i1, long hetd_i2, long hetd_layer) { "
        "return $2; });",
        Substitute(signature.result ? "hetd_checked_reduce<$0, $1>" : "hetd_checked_for<$0>",
                   signature.dimensions, lanes),
        arguments, CallOf(kernel, "hetd_layer"));
  }
  constexpr size_t kFewAccesses = 8;
  const bool unrolls = branches && kernel.pattern.data_loops.empty() &&
                       kernel.pattern.accesses.size() <= kFewAccesses;
  const std::string loop = signature.result ? Substitute("hetd_reduce<$0>", lanes)
                           : unrolls        ? "hetd_unrolled_for"
                                            : "hetd_for";
  return Substitute("$0($1, [=](long hetd_i0, long hetd_i1, long hetd_i2) { return $2; });", loop,
                    arguments, CallOf(kernel, "0"));
}

// The arrays can be `restrict`, since one that is written overlaps no other. A compiler heeds that
// only on a function's own parameters, and so each loop has a function, which says whether it
// clamped no index.
std::string HostEntryFor(const Source::Kernel& kernel) {
  const Signature& signature = kernel.signature;
  std::string declared, unpacked, windows, parts = "0";
  for (int i = 0; i < std::ssize(signature.parameters); ++i) {
    const bool is_array = signature.parameters[i].access.has_value();
    const std::string type = BareType(kernel, i);
    declared += Substitute(", $0$1 hetd_p$2", type, is_array ? " __restrict" : "", i);
    unpacked += Substitute(
        is_array ? ", ($0)hetd_launch->arguments[$1]" : ", *($0*)hetd_launch->arguments[$1]", type,
        i);
    if (!is_array) continue;
    windows += Substitute("const hetd_Window hetd_w$0 = hetd_windows[$0];\n", i);
    parts += Substitute(" | hetd_w$0.part", i);
  }
  std::string code;
  for (const Checks checks : {Checks::kUnforeseen, Checks::kAll}) {
    code +=
        Substitute(R"(
__attribute__((__noinline__, __flatten__)) static bool hetd_body$0(
    hetd_Box hetd_box, long hetd_from, long hetd_to, int hetd_reduction, void* hetd_result,
    const hetd_Window* hetd_windows, hetd_Escape* hetd_way_out$1) {
  const int hetd_all = $0;
  hetd_State hetd_own = {hetd_way_out}, *const hetd_state = &hetd_own;
  HETD_HIDE(hetd_own.zero);
  $2 const bool hetd_is_tiled = $3;
  $4
  return (hetd_own.int_strays | hetd_own.long_strays) == 0;
})",
                   static_cast<int>(checks), declared, windows, parts, HostLoopFor(kernel, checks));
  }
  return code + Substitute(R"(
extern "C" void $0(const hetd_Launch* hetd_launch, long hetd_from, long hetd_to, int hetd_all,
                   void* hetd_result, hetd_Fault* hetd_fault) {
  if (!hetd_all && hetd_catch<$1>(hetd_body0, $2)) return;
  if (!hetd_all) hetd_fault->kind = $3;  // Unless the checks find it.
  hetd_catch<true>(hetd_body1, $2);
}
)",
                           EntryName(signature), kernel.checked.branches,
                           "hetd_launch, hetd_from, hetd_to, hetd_result, hetd_fault" + unpacked,
                           static_cast<int>(Fault::Kind::kUnrepeated));
}

std::string PrepareEntry() {
  std::string declared, stored;
  for (int field = 0; field < 3 * kWindowsAtOnce; ++field) {
    declared += Substitute(", long field$0", field);
    stored += Substitute("  HETD_LEDGER_WINDOW(ledger, number)[$0] = field$0;\n", field);
  }
  return Substitute(R"(
HETD_ENTRY void $0(GLOBAL long* ledger, int number$1) {
  ledger[0] = HETD_LEDGER_ZERO(ledger) = 0;
  *HETD_LEDGER_COUNT(ledger) = 0;
$2}
)",
                    kPrepareEntry, declared, stored);
}

std::string DeviceEntryFor(const Source::Kernel& kernel, Checks checks) {
  const Signature& signature = kernel.signature;
  const bool has_checks = checks == Checks::kAll || kernel.checked.always_checks;
  std::string declared, nest;
  for (int axis = 0; axis < signature.dimensions; ++axis) {
    declared += Substitute("long hetd_first$0, long hetd_end$0, ", axis);
    const std::string start = Substitute("long hetd_i$0 = hetd_first$0 + HETD_PLACE($0);", axis);
    if (signature.result) {
      nest.insert(0, Substitute("for ($1 hetd_i$0 < hetd_end$0; hetd_i$0 += HETD_STEP($0))\n", axis,
                                start));
    } else {
      nest += Substitute("const $1 if (hetd_i$0 >= hetd_end$0) return;\n", axis, start);
    }
  }
  std::string setup = Substitute(
      "const int hetd_all = $0;\nhetd_State hetd_own, *const hetd_state = &hetd_own;\n"
      "hetd_own.kind = 0;\nhetd_own.zero = $1;\n",
      static_cast<int>(checks), has_checks ? "HETD_LEDGER_ZERO(hetd_ledger)" : "0");
  for (int i = 0, arrays = 0; i < std::ssize(signature.parameters); ++i) {
    declared += Substitute("$0 hetd_p$1, ", BareType(kernel, i), i);
    if (!signature.parameters[i].access) continue;
    declared += Substitute("long hetd_offset$0, ", i);
    setup += Substitute("hetd_p$0 += hetd_offset$0;\n", i);
    if (!has_checks) continue;
    setup += Substitute("const hetd_Window hetd_w$0 = {$1[0], $1[1], $1[2]};\n", i,
                        Substitute("HETD_LEDGER_WINDOW(hetd_ledger, $0)", arrays++));
  }
  declared += "GLOBAL long* hetd_ledger";
  const std::string call =
      CallOf(kernel, has_checks ? absl::StrCat("hetd_i", signature.dimensions - 1) : "");
  const char* report = has_checks ? "hetd_report(hetd_state, hetd_ledger);" : "";
  if (!signature.result) {
    return Substitute("HETD_ENTRY void $0($1) {\n$2$3$4;\n$5\n}\n", EntryName(signature), declared,
                      nest, setup, call, report);
  }
  return Substitute(R"(
HETD_ENTRY void $0($1, int hetd_reduction, HETD_RESULT hetd_identity,
                   GLOBAL char* hetd_results, long hetd_offset, int hetd_bytes) {
  LOCAL_ARRAY hetd_Total hetd_shared[HETD_GROUP_ITEMS];
  hetd_Total hetd_value = hetd_total(hetd_identity);
  $2
  $3 hetd_value = hetd_combine(hetd_reduction, hetd_value, hetd_total($4));
  $5
  hetd_store_group(hetd_reduction, hetd_value, hetd_shared, hetd_results + hetd_offset, hetd_bytes,
                   hetd_ledger);
}
)",
                    EntryName(signature), declared, setup, nest, call, report);
}

}  // namespace

std::string EntryName(const Signature& kernel) { return "hetd_loop_" + kernel.name; }

std::string HostCode(const Source& source) {
  std::string code = absl::StrCat(kHostDialect, kHostLoops, kChecks);
  for (const Source::Kernel& kernel : source.kernels()) {
    absl::StrAppend(&code, "namespace kernel_", kernel.signature.name, " {\n", kernel.checked.text,
                    kEntryLines, HostEntryFor(kernel), "}\n");
  }
  return code;
}

bool UsesLedger(const Source::Kernel& kernel, Checks checks) {
  return checks == Checks::kAll || kernel.checked.always_checks ||
         HasIntegerResult(kernel.signature);
}

std::string DeviceCode(const Source::Kernel& kernel, Checks checks) {
  const Signature& signature = kernel.signature;
  std::string code = absl::StrCat("#define HETD_HAS_ALL_CHECKS ", static_cast<int>(checks), "\n",
                                  kDeviceDialect, kChecks);
  if (UsesLedger(kernel, checks)) code += PrepareEntry();
  if (signature.result) {
    absl::StrAppend(&code, "#define HETD_GROUP_ITEMS ", kGroupItems, "\n#define HETD_RESULT ",
                    DialectName(*signature.result), "\n",
                    HasIntegerResult(signature) ? "#define HETD_HAS_INTEGER_RESULT\n" : "",
                    kDeviceReduction);
  }
  absl::StrAppend(&code, DeviceMaths(), kernel.checked.text, kEntryLines,
                  DeviceEntryFor(kernel, checks));
  return code;
}

}  // namespace hetd::jit
