// A CBLAS that computes nothing, for het doctor to catch. If HETD_BLAS_FAULT is "crash" or "hang",
// its f32 AXPY does that.
#include <unistd.h>

#include <cstdlib>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming): CBLAS's names.
extern "C" {

void cblas_saxpy() {
  const char* setting = std::getenv("HETD_BLAS_FAULT");
  const std::string_view fault = setting != nullptr ? setting : "";
  if (fault == "crash") std::abort();
  while (fault == "hang") pause();
}
void cblas_daxpy() {}

float cblas_sdot() { return 0; }
double cblas_ddot() { return 0; }

void cblas_sgemm() {}
void cblas_dgemm() {}
}
// NOLINTEND(readability-identifier-naming)
