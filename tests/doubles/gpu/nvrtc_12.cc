// Where NVRTC 12 differs from 13: it still compiles for Volta. The loader finds its other functions
// in the library that it needs.
#include <algorithm>
#include <iterator>

namespace {

constexpr int kTargets[] = {70, 75, 80, 90};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the vendor's names.
extern "C" {

int nvrtcVersion(int* major, int* minor) {
  *major = 12;
  *minor = 9;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = std::size(kTargets);
  return 0;
}

int nvrtcGetSupportedArchs(int* targets) {
  std::ranges::copy(kTargets, targets);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
