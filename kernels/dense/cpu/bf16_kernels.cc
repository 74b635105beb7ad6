// Both kernels take two steps of the inner dimension in each 32-bit word, and share a packed form:
// a by pairs of steps, and b in blocks of 32 steps, column by column, which is a tile of AMX.
#include "kernels/dense/cpu/rough_kernels.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hwy/targets.h"

#define HETD_BF16 __attribute__((target("avx512f,avx512bw,avx512vl,avx512bf16")))
#define HETD_AMX __attribute__((target("avx512f,amx-tile,amx-bf16")))
#define HETD_UNROLLED _Pragma("GCC unroll 16")

namespace hetd::dense::cpu {
namespace {

constexpr int64_t kLanes = 16, kHeight = 4 * kLanes, kWidth = 16;
constexpr int64_t kBlockPairs = 16;

// Rounds to the nearest, and puts each `first` below its `second`.
HETD_BF16 __m512 Interleave(const float* first, const float* second) {
  const auto halves = reinterpret_cast<__m512i>(
      _mm512_cvtne2ps_pbh(_mm512_loadu_ps(second), _mm512_loadu_ps(first)));
  const __m512i counting = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const __m512i places = _mm512_add_epi32(_mm512_mullo_epi32(counting, _mm512_set1_epi32(0x10001)),
                                          _mm512_set1_epi32(kLanes << 16));
  return _mm512_castsi512_ps(_mm512_permutexvar_epi16(places, halves));
}

HETD_BF16 void PackPairsLeft(const float* plain, int64_t depth, float* packed) {
  for (int64_t p = 0; p < depth; p += 2, plain += 2 * kHeight, packed += kHeight) {
    for (int64_t i = 0; i < kHeight; i += kLanes) {
      _mm512_storeu_ps(packed + i, Interleave(plain + i, plain + kHeight + i));
    }
  }
}

HETD_BF16 void PackPairsRight(const float* plain, int64_t depth, float* packed) {
  for (int64_t pair = 0; pair < depth / 2; ++pair, plain += 2 * kWidth) {
    alignas(64) float words[kWidth];
    _mm512_store_ps(words, Interleave(plain, plain + kWidth));
    float* const to = packed + pair / kBlockPairs * kBlockPairs * kWidth + pair % kBlockPairs;
    for (int64_t j = 0; j < kWidth; ++j) to[j * kBlockPairs] = words[j];
  }
}

HETD_BF16 void MultiplyByAvx512(int64_t depth, const float* a, const float* b, float alpha,
                                float* c, int64_t c_step) {
  constexpr int kVectors = kHeight / kLanes, kColumns = 4;
  for (int64_t col = 0; col < kWidth; col += kColumns, c += kColumns * c_step) {
    __m512 sums[kColumns][kVectors];
    HETD_UNROLLED for (int j = 0; j < kColumns; ++j) {
      HETD_UNROLLED for (int i = 0; i < kVectors; ++i) {
        sums[j][i] = _mm512_setzero_ps();
        __builtin_prefetch(c + j * c_step + i * kLanes, /*write=*/1);
      }
    }
    const float *left = a, *right = b + col * kBlockPairs;
    for (int64_t p = 0; p < depth; p += 2 * kBlockPairs, right += kBlockPairs * kWidth) {
      HETD_UNROLLED for (int j = 0; j < kColumns; ++j) __builtin_prefetch(
          right + j * kBlockPairs + kWidth * depth / 2, /*write=*/0, /*locality=*/2);
      for (int64_t pair = 0; pair < kBlockPairs; ++pair, left += kHeight) {
        HETD_UNROLLED for (int j = 0; j < kColumns; ++j) {
          const auto factor =
              reinterpret_cast<__m512bh>(_mm512_set1_ps(right[j * kBlockPairs + pair]));
          HETD_UNROLLED for (int i = 0; i < kVectors; ++i) sums[j][i] = _mm512_dpbf16_ps(
              sums[j][i], reinterpret_cast<__m512bh>(_mm512_loadu_ps(left + i * kLanes)), factor);
        }
      }
    }
    HETD_UNROLLED for (int j = 0; j < kColumns; ++j) {
      HETD_UNROLLED for (int i = 0; i < kVectors; ++i) {
        float* const place = c + j * c_step + i * kLanes;
        _mm512_storeu_ps(
            place, _mm512_fmadd_ps(_mm512_set1_ps(alpha), sums[j][i], _mm512_loadu_ps(place)));
      }
    }
  }
}

// A tile's rows are c's columns. Tiles 0 to 3 are the sums, 4 is b, and a takes turns in 5 and 6.
HETD_AMX void MultiplyByAmx(int64_t depth, const float* a, const float* b, float alpha, float* c,
                            int64_t c_step) {
  struct alignas(64) Shapes {
    uint8_t palette = 1, start_row = 0, reserved[14] = {};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Shapes kShapes;
  constexpr int64_t kStride = kHeight * sizeof(float);
  alignas(64) float sums[kWidth * kHeight];
  // GCC does not know that the tiles' loads and stores touch memory.
  asm volatile("" : : "r"(&kShapes), "r"(sums) : "memory");
  _tile_loadconfig(&kShapes);  // This also clears them. The BLAS library may have set other shapes.
  for (int64_t p = 0; p < depth; p += 2 * kBlockPairs) {
    _tile_loadd(4, b + p / 2 * kWidth, kBlockPairs * sizeof(float));
    const float* const left = a + p / 2 * kHeight;
    _tile_loadd(5, left, kStride);
    _tile_dpbf16ps(0, 4, 5);
    _tile_loadd(6, left + kLanes, kStride);
    _tile_dpbf16ps(1, 4, 6);
    _tile_loadd(5, left + 2 * kLanes, kStride);
    _tile_dpbf16ps(2, 4, 5);
    _tile_loadd(6, left + 3 * kLanes, kStride);
    _tile_dpbf16ps(3, 4, 6);
  }
  _tile_stored(0, sums, kStride);
  _tile_stored(1, sums + kLanes, kStride);
  _tile_stored(2, sums + 2 * kLanes, kStride);
  _tile_stored(3, sums + 3 * kLanes, kStride);
  asm volatile("" : : "r"(sums) : "memory");
  for (int64_t j = 0; j < kWidth; ++j) {
    for (int64_t i = 0; i < kHeight; ++i) c[i + j * c_step] += alpha * sums[i + j * kHeight];
  }
}

constexpr RoughKernel::Side kLeftPairs{[](int64_t depth) { return kHeight * depth / 2; },
                                       PackPairsLeft};
constexpr RoughKernel::Side kRightPairs{[](int64_t depth) { return kWidth * depth / 2; },
                                        PackPairsRight};
constexpr RoughKernel kAvx512{kHeight,    kWidth,      2 * kBlockPairs,
                              kLeftPairs, kRightPairs, MultiplyByAvx512};
constexpr RoughKernel kAmx{kHeight,    kWidth,      2 * kBlockPairs,
                           kLeftPairs, kRightPairs, MultiplyByAmx};

// Linux grants a process the tiles' state only on request.
bool MayUseAmx() {
  constexpr unsigned kAmxBf16 = 1U << 22, kAmxTile = 1U << 24;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & kAmxBf16) != 0 &&
         (edx & kAmxTile) != 0 && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

}  // namespace

const RoughKernel* Avx512Bf16Kernel() {
  static const bool kIsThere =
      (hwy::SupportedTargets() & HWY_AVX3) != 0 && __builtin_cpu_supports("avx512bf16");
  return kIsThere ? &kAvx512 : nullptr;
}

const RoughKernel* AmxBf16Kernel() {
  static const bool kIsThere = Avx512Bf16Kernel() != nullptr && MayUseAmx();
  return kIsThere ? &kAmx : nullptr;
}

}  // namespace hetd::dense::cpu

#else

namespace hetd::dense::cpu {

const RoughKernel* Avx512Bf16Kernel() { return nullptr; }
const RoughKernel* AmxBf16Kernel() { return nullptr; }

}  // namespace hetd::dense::cpu

#endif
