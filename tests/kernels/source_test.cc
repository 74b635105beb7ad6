#include "kernels/jit/source.h"

#include <deque>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "kernels/jit/entries.h"
#include "kernels/jit/preprocessor.h"
#include "tests/conformance/loops.h"
#include "tests/support/status_matchers.h"

namespace hetd::jit {
namespace {

using scheduler::Access;
using scheduler::ElementType;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::Not;

constexpr char kText[] = R"(// KERNEL void commented(INDEX i) {}
#define real double
typedef int count;
#if 0
KERNEL void hidden(INDEX i) {}
#endif
FUNCTION real twice(real x);
KERNEL
real total(INDEX i, const INDEX j, /* ) */ const count n,
           IN(real) x, INOUT(long) y) { return twice(x[i]) + '}'; }
FUNCTION real twice(real x) { return 2 * x; }
KERNEL void clear(INDEX i, OUT( float ) x) { x[i] = 0; }
)";

TEST(SourceTest, FindsTheKernelsHoweverTheFileWasSaved) {
  const Signature total = {"total",
                           2,
                           {{"n", ElementType::kI32},
                            {"x", ElementType::kF64, Access::kRead},
                            {"y", ElementType::kI64, Access::kReadWrite}},
                           ElementType::kF64};
  const Signature clear = {"clear", 1, {{"x", ElementType::kF32, Access::kWrite}}};
  for (const char* line_end : {"\n", "\r\n", "\r"}) {
    for (const std::string mark : {"", "\xEF\xBB\xBF"}) {
      ASSERT_OK_AND_ASSIGN(
          const auto source,
          Source::Parse("k", mark + absl::StrReplaceAll(kText, {{"\n", line_end}})));
      EXPECT_THAT(source->kernels(), ElementsAre(Field(&Source::Kernel::signature, total),
                                                 Field(&Source::Kernel::signature, clear)));
    }
  }
}

TEST(SourceTest, AKernelNeedsOnlyWhatItReaches) {
  ASSERT_OK_AND_ASSIGN(const auto source, Source::Parse("k", kText));
  const auto& kernels = source->kernels();
  EXPECT_TRUE(kernels[0].checked.needs_f64);
  EXPECT_FALSE(kernels[1].checked.needs_f64);
  EXPECT_THAT(kernels[0].checked.text, HasSubstr("twice"));
  EXPECT_THAT(kernels[1].checked.text, Not(HasSubstr("twice")));
}

TEST(SourceTest, ExpandsMacrosAsCDoes) {
  for (const auto& [text, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"#define A A + B\n#define B A\nA", "A+A"},
           {"#define F(a) a * G\n#define G(a) F(a)\nF(2)(9)", "2*9*G"},
           {"#define F(a, ...) a(__VA_ARGS__)\nF(g, (1, 2), 3) F(h) F", "g((1,2),3)h()F"},
           {"#define J(a, b) a ## b\n#define N 4\n#define x4 7\nJ(x, N) J(x, 4) J(, N)", "xN74"},
           {"#define S(a) #a\nS(x  + \"y\")", R"("x + \"y\"")"},
           {"#define F (a) \\\n b\nF\n#undef F\nF", "(a)bF"},
           {"#if 1 << 40 < 0\na\n#elif !defined X && -1 < Y\nb\n#else\nc\n#endif", "b"},
           {"#ifdef X\n#if (\n#else\n#error it's\n#endif\n#else\nb\n#endif", "b"}}) {
    std::deque<std::string> strings;
    const size_t predefined = Preprocess("", strings)->size();
    ASSERT_OK_AND_ASSIGN(const std::vector<Token> tokens, Preprocess(text, strings));
    std::string joined;
    for (size_t i = predefined; i < tokens.size(); ++i) absl::StrAppend(&joined, tokens[i].text);
    EXPECT_EQ(joined, expected) << text;
  }
}

std::string Repeated(absl::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) absl::StrAppend(&all, text);
  return all;
}

std::string WithBody(absl::string_view body) {
  return absl::StrCat("KERNEL void f(INDEX i, IN(int) x, OUT(int) y) {", body, "}");
}

TEST(SourceTest, RefusesDeepNestsAndTakesLongChains) {
  constexpr int kMany = 100'000;
  std::string doubling = "#define M0 i + i\n";
  for (int i = 1; i < 64; ++i) doubling += absl::Substitute("#define M$0 M$1 + M$1\n", i, i - 1);
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {WithBody(Repeated("(", kMany) + "1" + Repeated(")", kMany) + ";"), "brackets nest"},
           {WithBody(Repeated("{", kMany) + Repeated("}", kMany)), "more than 256 deep"},
           {WithBody(Repeated("x[", kMany) + "0" + Repeated("]", kMany) + ";"), "brackets nest"},
           {WithBody(Repeated("!", kMany) + "i;"), "more than 1024 deep"},
           {WithBody(Repeated("if(i)", kMany) + ";"), "more than 1024 deep"},
           {WithBody(Repeated("i?1:", kMany) + "0;"), "more than 1024 deep"},
           {WithBody("x" + Repeated("+1", kMany) + ";"), "more than 1024 deep"},
           {WithBody("int" + Repeated("*", kMany) + "p;"), "types nest"},
           {"#define F(a) a\n" + Repeated("F(", kMany) + Repeated(")", kMany), "macros"},
           {doubling + WithBody("M63;"), "macros expand to more than"}}) {
    EXPECT_THAT(Source::Parse("k", text),
                test::FailsWith(absl::StatusCode::kInvalidArgument, cause));
  }
  EXPECT_OK(Source::Parse("k", WithBody("y[i] = 0" + Repeated("+i", kMany / 5) + ";")));
  EXPECT_OK(Source::Parse("k", WithBody(Repeated("if (x[i]) y[i] = 1; else ", 900) + ";")));
}

TEST(SourceTest, RefusesWithTheLineAndTheCause) {
  std::string many = "KERNEL void f(INDEX i";
  for (int i = 0; i <= kMaxParameters; ++i) absl::StrAppend(&many, ", int p", i);
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"const int x = 1;", "k: it defines no KERNEL"},
           {std::string("K\0E\0", 4), "UTF-8"},
           {"\n#include <math.h>", "k:2: kernels cannot include"},
           {"\r\n\r\nKERNEL void f(int n) {}", "k:3: kernel f: it needs one to three INDEX"},
           {"KERNEL void f(INDEX a, INDEX b, INDEX c, INDEX d) {}", "and has 4"},
           {"KERNEL void f(int n, INDEX i) {}", "INDEX i must come first"},
           {"KERNEL void f(INDEX i, double* x) {}", "write an array as IN(type)"},
           {"KERNEL void f(INDEX i, IN(char) x) {}", "char' is not float, double, int or long"},
           {"KERNEL bool f(INDEX i) {}", "'bool' is not"},
           {"KERNEL f(INDEX i) {}", "needs a result type"},
           {"KERNEL void f(INDEX i) { {", "no closing brace"},
           {"KERNEL void f(INDEX i", "expected ')'"},
           {WithBody("\ny[i] = 1\ny[i] = 2;"), "k:2: expected ';'"},
           {WithBody("x[i] = 1;"), "'x' is IN"},
           {WithBody("((OUT(int))x)[i] = 1;"), "writes x, which is IN"},
           {WithBody("y[0.5] = 1;"), "an index must be an integer"},
           {WithBody("*(int*)i = 1;"), "a number cannot become a pointer"},
           {WithBody("memset(y, 0, 99);"), "'memset' is not declared"},
           {WithBody("static int calls;"), "shared by all iterations"},
           {"struct __attribute__((unused, aligned(32))) V { int a; };", "attribute 'aligned'"},
           {"\nstruct V { int a; } __attribute__((__packed__));",
            "k:2: the dialect has no attribute 'packed'"},
           {"#pragma pack(4)", "no #pragma pack"},
           {"_Pragma(\"pack(push, 1)\")", "no #pragma pack"},
           {"struct V { _Alignas(16) int a; };", "no '_Alignas'"},
           {WithBody("int t[(int)1e30];"), "must be an integer constant"},
           {WithBody("auto k = i;"), "'auto' is not a type"},
           {"KERNEL void f(INDEX i) {}\nKERNEL int f(INDEX i) {}", "k:2: there is another kernel"},
           {many + ") {}", "the most is 48"}}) {
    EXPECT_THAT(Source::Parse("k", text),
                test::FailsWith(absl::StatusCode::kInvalidArgument, cause));
  }
  EXPECT_THAT(Source::Parse("k", std::string(kMaxSourceBytes + 1, ' ')),
              test::FailsWith(absl::StatusCode::kOutOfRange, "1.00 MiB"));
}

TEST(SourceTest, TakesAnyDamageWithoutCrashing) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = trial % 4 == 0 ? conformance::kLoops : kText;
    for (int edit = 0; edit <= trial % 3; ++edit) {
      text.replace(random() % text.size(), random() % 4, 1, "(){};,#\\\"/*\n"[random() % 12]);
    }
    const auto source = Source::Parse("k", text.substr(0, text.size() - random() % 40));
    if (!source.ok()) continue;
    ++accepted;
    const Source::Kernel& kernel = (*source)->kernels().front();
    EXPECT_THAT(DeviceCode(kernel, Checks::kAll), HasSubstr(EntryName(kernel.signature)));
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace hetd::jit
