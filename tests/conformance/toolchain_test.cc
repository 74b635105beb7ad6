// Every portable kernel through each vendor's real compiler, none of which needs a GPU.

#include <string>
#include <vector>

#include "kernels/backends/gpu/cuda.h"
#include "kernels/backends/gpu/hip.h"
#include "kernels/backends/level_zero/compiler.h"
#include "kernels/dense/portable/program.h"
#include "kernels/fem/integration/variants.h"
#include "kernels/jit/entries.h"
#include "kernels/lbm/pass.h"
#include "kernels/sparse/multigrid/product.h"
#include "kernels/sparse/steering.h"
#include "kernels/sparse/tasks.h"
#include "tests/conformance/loops.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tier.h"

namespace hetd::conformance {
namespace {

using test::FailsWith;

constexpr char kBroken[] =
    "#line 40 \"mine.k\"\n\nKERNEL void f(GLOBAL int* x) { *x = undeclared; }";

std::vector<std::string> PortableSources(bool with_f64 = true) {
  using enum scheduler::ElementType;
  std::vector<std::string> sources;
  for (const auto type : {kF32, kComplexF32, kF64, kComplexF64}) {
    // One real type and one complex type take every branch of the source.
    const bool is_usual = type == kComplexF32 || type == (with_f64 ? kF64 : kF32);
    if ((with_f64 || !NeedsF64(type)) && (is_usual || test::IsExhaustive()))
      sources.push_back(dense::portable::Source(type));
  }
  for (const int directions : {9, 19}) {
    // Each storage meets each kind of rate, in each number of dimensions or each type.
    const bool is_3d = directions == 19;
    sources.push_back(lbm::DeviceSource(kF32, directions, /*is_sparse=*/is_3d, true));
    sources.push_back(lbm::DeviceSource(with_f64 ? scheduler::ElementType::kF64 : kF32, directions,
                                        /*is_sparse=*/!is_3d, false));
  }
  const auto widest = with_f64 ? scheduler::ElementType::kF64 : scheduler::ElementType::kF32;
  sources.push_back(sparse::DeviceSource(widest));
  sources.push_back(sparse::multigrid::ProductSource(kF32, widest));
  if (with_f64) sources.push_back(sparse::SteeringSource(kF32));
  sources.push_back(fem::DeviceSource(widest, *fem::Element::Find(3, 4), {1, 1, 1, 1, 2}));
  sources.push_back(fem::DeviceSource(widest, *fem::Element::Find(3, 6), {0, 0, 0, 0, 0}));
  sources.push_back(fem::DeviceSource(widest, *fem::Element::Find(3, 10), {1, 0}));
  const auto loops = jit::Source::Parse("loops", kLoops).value();
  for (const jit::Source::Kernel& kernel : loops->kernels()) {
    if (!with_f64 && kernel.checked.needs_f64) continue;
    sources.push_back(jit::DeviceCode(kernel, jit::Checks::kAll));
  }
  return sources;
}

void CompileAll(const absl::StatusOr<gpu::Compiler>& compiler, const char* target) {
  if (absl::IsNotFound(compiler.status())) GTEST_SKIP() << compiler.status().message();
  ASSERT_OK(compiler);
  for (const std::string& source : PortableSources()) {
    ASSERT_OK_AND_ASSIGN(const std::string binary, compiler->Compile(source, target));
    EXPECT_THAT(binary, testing::StartsWith("\177ELF"));
  }
  EXPECT_THAT(compiler->Compile(kBroken, target),
              FailsWith(absl::StatusCode::kInvalidArgument, "mine.k:41:"));
}

TEST(ToolchainTest, NvrtcCompilesEveryKernel) { CompileAll(gpu::OpenNvrtc(), "sm_90"); }

TEST(ToolchainTest, HiprtcCompilesEveryKernel) { CompileAll(gpu::OpenHiprtc(), "gfx90a"); }

TEST(ToolchainTest, OclocCompilesEveryKernelToValidSpirv) {
  const auto compiler = level_zero::Compiler::Open();
  if (!compiler.ok()) GTEST_SKIP() << compiler.status().message();
  if (test::RunProgram({"spirv-val", "--version"}).exit_code != 0) {
    GTEST_SKIP() << "spirv-val is not installed (Debian: spirv-tools)";
  }
  const test::TemporaryDirectory folder;
  // Ponte Vecchio has f64, and an Arc A770, named by its PCI id as the back end names it, has none.
  for (const auto& [device, has_f64] : {std::pair{"pvc", true}, {"0x56a0", false}}) {
    for (const std::string& source : PortableSources(has_f64)) {
      ASSERT_OK_AND_ASSIGN(const std::string spirv, (*compiler)->Compile(source, device));
      test::WriteFile(folder / "kernel.spv", spirv);
      const test::ProgramResult checked = test::RunProgram({"spirv-val", folder / "kernel.spv"});
      EXPECT_EQ(checked.exit_code, 0) << device << ": " << checked.err;
    }
  }
  EXPECT_THAT((*compiler)->Compile(kBroken, "pvc"),
              FailsWith(absl::StatusCode::kInvalidArgument, "mine.k:41:"));
}

}  // namespace
}  // namespace hetd::conformance
