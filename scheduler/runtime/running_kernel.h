// For the handler of a fatal signal, which can take no lock.
#pragma once

namespace hetd::scheduler {

// The name of the kernel whose task this thread is running, or null.
inline thread_local const char* running_kernel = nullptr;

}  // namespace hetd::scheduler
