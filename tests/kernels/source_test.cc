#include "kernels/jit/source.h"

#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "kernels/jit/entries.h"
#include "tests/support/status_matchers.h"

namespace hetd::jit {
namespace {

using scheduler::Access;
using scheduler::ElementType;
using testing::ElementsAre;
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
           IN(real) x, INOUT(const long) y) { return twice(x[i]) + '}'; }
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
      EXPECT_THAT(source->kernels(), ElementsAre(total, clear));
    }
  }
}

TEST(SourceTest, AKernelNeedsOnlyWhatItReaches) {
  ASSERT_OK_AND_ASSIGN(const auto source, Source::Parse("k", kText));
  const auto& kernels = source->kernels();
  EXPECT_TRUE(source->NeedsF64(kernels[0]));
  EXPECT_THAT(source->TextFor(kernels[0]), HasSubstr("return 2 * x"));
  EXPECT_THAT(source->TextFor(kernels[1]), Not(HasSubstr("return 2 * x")));
}

TEST(SourceTest, RefusesWithTheLineAndTheCause) {
  std::string many = "KERNEL void f(INDEX i";
  for (int i = 0; i <= kMaxParameters; ++i) absl::StrAppend(&many, ", int p", i);
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"int x;", "k: it defines no KERNEL"},
           {std::string("K\0E\0", 4), "UTF-8"},
           {"\n#include <math.h>", "k:2: kernels cannot include"},
           {"\r\n\r\nKERNEL void f(int n) {}", "k:3: kernel f: it needs one to three INDEX"},
           {"KERNEL void f(INDEX a, INDEX b, INDEX c, INDEX d) {}", "and has 4"},
           {"KERNEL void f(int n, INDEX i) {}", "INDEX i must come first"},
           {"KERNEL void f(INDEX i, double* x) {}", "write an array as IN(type)"},
           {"KERNEL void f(INDEX i, IN(char) x) {}", "'char' is not float, double, int or long"},
           {"KERNEL bool f(INDEX i) {}", "'bool' is not"},
           {"KERNEL f(INDEX i) {}", "needs a result type"},
           {"KERNEL void f(INDEX i) { {", "no closing brace"},
           {"KERNEL void f(INDEX i", "expected a type, a name"},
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
    std::string text = kText;
    for (int edit = 0; edit < 3; ++edit) {
      text.replace(random() % text.size(), random() % 4, 1, "(){};,#\\\"/*\n"[random() % 12]);
    }
    const auto source = Source::Parse("k", text.substr(0, text.size() - random() % 40));
    if (!source.ok()) continue;
    ++accepted;
    const Signature& kernel = (*source)->kernels().front();
    EXPECT_THAT(DeviceCode(**source, kernel), HasSubstr(EntryName(kernel)));
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace hetd::jit
