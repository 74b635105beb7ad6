// The library's side of watcher.h.
#pragma once

namespace hetd::blas {

// The process has called one of the routines.
void AnnounceReached();

}  // namespace hetd::blas
