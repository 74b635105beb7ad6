// The constants that tune how workers queue, steal, sleep and share loops.
#pragma once

#include <chrono>
#include <cstdint>

namespace hetd::scheduler {

// Queues and stealing.

// The most children of a domain, and so the most queues that a thief compares. It is the cores of
// one of AMD's caches. More would make each step of a theft longer, and fewer the tree deeper.
inline constexpr int kMaxChildren = 8;

// Of the tasks that a worker releases at once, so many stay in its queue, near their inputs. The
// rest are dealt out, or every other worker would come for them to the same lock.
inline constexpr int kKeptTasks = 4;

// Up to so many workers are no crowd at a lock. They deal out nothing after a short task, where
// writing to another's queue would cost more than the odd theft.
inline constexpr int kFewWorkers = 4;

// Among equal priorities a worker takes the nearest task, unless another is earlier in the program
// by more than this many tasks: so many for each of the device's workers, and at least the second.
// The summaries of all queues are brought up to date once in that many tasks.
inline constexpr uint64_t kOrderSlackPerWorker = 8;
inline constexpr uint64_t kMinOrderSlack = 2048;

// After a task of this many operations and bytes, a search costs nothing beside the work, and the
// slack is the second for each worker. That is about one step of a factorisation. With more, cores
// run on along their own columns, and then all wait for a panel whose updates were passed over.
inline constexpr double kLongTask = 2e6;
inline constexpr uint64_t kOrderSlackAfterLongTask = 2;

// Sleeping and waking.

// How long an idle worker polls. It is about twice the cost of sleeping and being woken.
inline constexpr std::chrono::microseconds kSpinTime(100);

// A worker that is woken and finds more work than its own wakes so many others, so a large team
// assembles in logarithmic time.
inline constexpr int kWakeFanOut = 2;

// How often a worker that has lost its core within a loop looks whether the run is cancelled.
inline constexpr std::chrono::milliseconds kCancellationCheck(50);

// Shared loops.

// Claims grow until one lasts this long: then claiming costs nothing and memory is read in long
// runs, yet a lease or a cancellation takes effect promptly.
inline constexpr std::chrono::microseconds kClaimTime(200);

// How long a loop's owner polls for its helpers before it sleeps. The last claims are small, so
// they are mostly about to finish.
inline constexpr std::chrono::microseconds kSpinForHelpers(50);

// Loops that have been timed before. Their times are in seconds on one core.

// A shorter one is over before a spinning worker could have joined it, and left it again.
inline constexpr double kShortestSharedLoop = 3e-6;

// A claim costs about a tenth of this.
inline constexpr std::chrono::nanoseconds kShortestClaim(700);

// Up to this long for each core, a loop does not wake the worker on its client's core. A client
// that waits does that itself, and one that does not has its own use for the core.
inline constexpr double kLongestSparingLoop = 300e-6;

// How long a core takes to go from a client to its worker, and to come back.
inline constexpr std::chrono::nanoseconds kCoreLoanTime(3000), kCoreReturnTime(4000);

// A worker that has run out of chunks looks at every part.
inline constexpr int kMaxPartsByWorker = 16;

}  // namespace hetd::scheduler
