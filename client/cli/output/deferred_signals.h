// Holds back the signals that ask a program to end, and obeys one on destruction. Blocking them
// would not do, since the SDK's threads would take them.
#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <memory>

#include "hetd/formats/outputs.h"

namespace hetd::cli {

class DeferredSignals : public formats::WriteGuard {
 public:
  DeferredSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) {
      previous_[i] = std::signal(kSignals[i], [](int number) { pending = number; });
      if (previous_[i] == SIG_IGN) std::signal(kSignals[i], SIG_IGN);
    }
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() override {
    for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], previous_[i]);
    if (pending != 0) std::raise(pending);
  }

  static bool IsPending() { return pending != 0; }
  bool IsInterrupted() const override { return IsPending(); }

 private:
  static inline std::atomic<int> pending = 0;
  static constexpr std::array kSignals = {SIGHUP, SIGINT, SIGTERM};
  std::array<sighandler_t, kSignals.size()> previous_{};
};

// So that no signal leaves a temporary file behind.
inline std::unique_ptr<formats::WriteGuard> GuardWrites() {
  // Past `ulimit -f`, a write should fail and clean up, not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  return std::make_unique<DeferredSignals>();
}

}  // namespace hetd::cli
