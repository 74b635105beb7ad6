// The kernels under the host's rough products in f32. Each has a packed form of its own.
#pragma once

#include <cstdint>

namespace hetd::dense::cpu {

// It works on slivers of `height` rows of a and of `width` columns of b.
struct RoughKernel {
  static constexpr int64_t kMaxElements = 64 * 16;  // Of height × width.

  // A plain sliver lies one step of the inner dimension after another, padded with zeros to a
  // `depth` that is a multiple of `depth_multiple`.
  struct Side {
    int64_t (*packed_floats)(int64_t depth);
    void (*pack)(const float* plain, int64_t depth, float* packed);
  };

  int64_t height;
  int64_t width;
  int64_t depth_multiple;
  Side left;
  Side right;
  // c += alpha a b. It fetches ahead into the sliver that follows b.
  void (*multiply)(int64_t depth, const float* a, const float* b, float alpha, float* c,
                   int64_t c_step);
};

// One level of Strassen's method, which saves an eighth of the multiplications. With `pairs`, it
// also trades a third of the rest for additions, as Winograd's inner product does.
const RoughKernel& StrassenKernel(bool pairs);

// Those that round their operands to bf16, or null if the processor lacks the instructions.
const RoughKernel* Avx512Bf16Kernel();
const RoughKernel* AmxBf16Kernel();

}  // namespace hetd::dense::cpu
