// Lets ThreadSanitizer see a Status count its copies. Abseil's library counts down in code without
// instruments, so freeing an error that two threads have shared would look like a race.
#include "absl/base/config.h"
#include "absl/status/status.h"

#if ABSL_LTS_RELEASE_VERSION == 20220623  // Debian 12's. The function is a private one.
void absl::Status::UnrefNonInlined(uintptr_t rep) {
  auto* const shared = RepToPointer(rep);
  if (--shared->ref == 0) delete shared;
}
#endif
