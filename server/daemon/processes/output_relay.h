// Carries what a job's own code prints to its client. The pipes are the daemon's, so that the last
// words before a crash arrive too.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "hetd/v1/hetd.pb.h"

namespace hetd::daemon {

// Thread-safe. While `deliver` blocks the pipes fill, and then whoever prints waits.
class OutputRelay {
 public:
  using Deliver = std::function<void(v1::Output)>;

  using Bill = std::function<void(double cpu_seconds)>;

  // `writers` are set to the ends for standard output and standard error. `bill` is told what each
  // delivery has cost the daemon. `reads` grows before each read from a pipe, and must outlive it.
  static absl::StatusOr<std::unique_ptr<OutputRelay>> Start(Deliver deliver, Bill bill,
                                                            std::atomic<uint32_t>& reads,
                                                            std::array<Descriptor, 2>& writers);
  OutputRelay(const OutputRelay&) = delete;
  OutputRelay& operator=(const OutputRelay&) = delete;
  ~OutputRelay();

  // Returns once all that was printed before the call has been delivered.
  void Flush();

 private:
  OutputRelay(Deliver deliver, Bill bill, std::atomic<uint32_t>& reads)
      : deliver_(std::move(deliver)), bill_(std::move(bill)), reads_(reads) {}

  void Follow();

  const Deliver deliver_;
  const Bill bill_;
  std::atomic<uint32_t>& reads_;
  std::array<Descriptor, 2> readers_;
  // Stops the thread. The pipes' end would not, if a process that escaped the job held one.
  Descriptor stop_;
  std::mutex mutex_;
  std::thread thread_;
};

}  // namespace hetd::daemon
