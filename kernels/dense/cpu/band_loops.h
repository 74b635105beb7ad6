// The loops that make and apply the short Householder reflectors H = I - τ v vᴴ of bulge chasing,
// compiled for each instruction set and chosen at run time.
#pragma once

#include <cstdint>

namespace hetd::dense::cpu {

// Every reflector's `size` is a multiple of this, so that no loop has a remainder.
inline constexpr int64_t kBandMultiple = 16;

// T is real or complex.
template <typename T>
struct BandLoops {
  static const BandLoops& Get();

  // a = H a and a = a H, for a square block whose columns are `stride` apart.
  void (*reflect_left)(int64_t size, T tau, const T* v, T* a, int64_t stride);
  void (*reflect_right)(int64_t size, T tau, const T* v, T* a, int64_t stride);

  // Σ conj(x) y, for any size.
  T (*dot)(int64_t size, const T* x, const T* y);

  // z = (I - V T Vᴴ) z, on `size + group - 1` rows of `width` elements with no gaps. V has `group`
  // reflectors, each of which begins a row below the one before. They lie one after another at `v`,
  // and the upper triangle T follows them, by rows.
  void (*reflect_strip)(int64_t size, const T* v, T* z);
  int64_t group;
  int64_t width;
};

}  // namespace hetd::dense::cpu
