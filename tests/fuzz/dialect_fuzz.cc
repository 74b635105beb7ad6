// Fuzzes the dialect's front end: from a source, through its proof, to the code for each compiler.

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/jit/entries.h"
#include "kernels/jit/prover.h"
#include "kernels/jit/source.h"
#include "tests/fuzz/check_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace jit = hetd::jit;
  const auto source = jit::Source::Parse("k", {reinterpret_cast<const char*>(data), size});
  hetd::test::CheckClientRefusal(source.status(), 4 * size);
  if (!source.ok()) return 0;
  for (const jit::Source::Kernel& kernel : (*source)->kernels()) {
    jit::LoopValues values;
    for (int axis = 0; axis < kernel.signature.dimensions; ++axis) values.box.end[axis] = 10;
    values.integers.resize(kernel.signature.parameters.size(), 10);
    values.windows.resize(kernel.signature.parameters.size(), jit::Window::Whole(100));
    const jit::Proof proof = jit::Prover(kernel.signature, kernel.pattern).Prove(values);
    hetd::test::Require(0 <= proof.first && proof.first <= proof.end && proof.end <= 10,
                        "what is proved is part of the range");
    const std::string code = DeviceCode(kernel, jit::Checks::kAll);
    hetd::test::Require(code.find(EntryName(kernel.signature)) != std::string::npos,
                        "the code has the kernel's entry");
  }
  return 0;
}
