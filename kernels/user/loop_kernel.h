// One kernel of a user's source, as the scheduler runs it. A loop is an algorithm that expands into
// one or more pieces, each a task. On the CPU a piece spreads over the leased cores by itself.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "kernels/jit/entries.h"
#include "kernels/jit/prover.h"
#include "kernels/jit/source.h"
#include "kernels/user/loop.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/placement/machine.h"

namespace hetd::user {

// What a device that is not the host is given to compile, and how it is launched.
struct DeviceProgram {
  static DeviceProgram Of(std::string code, std::string entry, std::array<int64_t, 3> group_size);

  std::string key;
  std::string code;
  std::string entry;
  std::array<int64_t, 3> group_size;  // Zeros leave the shape to the launch.
};

// Immutable.
class LoopKernel {
 public:
  struct Code {
    jit::HostEntry host = nullptr;  // Null if the node has no compiler for the CPU.
    std::map<std::string, DeviceProgram, std::less<>> native;  // By back end.
  };

  // `parsed` is one of the source's kernels.
  LoopKernel(std::shared_ptr<const jit::Source> source, const jit::Source::Kernel& parsed,
             Code code);
  LoopKernel(const LoopKernel&) = delete;
  LoopKernel& operator=(const LoopKernel&) = delete;

  // The kernel behind one of its own calls or launches.
  static const LoopKernel& Of(const scheduler::Kernel* stage) {
    return *static_cast<const Stage*>(stage)->owner;
  }

  const jit::Source::Kernel& parsed() const { return parsed_; }
  const jit::Signature& signature() const { return parsed_.signature; }
  const Code& code() const { return code_; }
  const DeviceProgram& portable(jit::Checks checks) const {
    return checks == jit::Checks::kAll ? checked_ : proved_;
  }

  jit::Proof Prove(jit::LoopValues values) const { return prover_.Prove(std::move(values)); }
  // Whether a loop that has been bound would bind alike with any other value of its type there.
  bool TakesAnyValue(size_t parameter) const {
    return IsReal(signature().parameters[parameter].type) || !prover_.DependsOn(parameter);
  }
  // The failure of a launch with those windows, or OK if the fault is none.
  absl::Status Explain(const jit::Fault& fault, absl::Span<const jit::Window> windows) const;

  const scheduler::Kernel* loop() const { return &loop_; }
  const scheduler::Kernel* piece() const { return &piece_; }
  // Reduces the pieces' values, its first operand, to its second. Its scalar is the reduction.
  const scheduler::Kernel* finish() const { return &finish_; }

 private:
  struct Stage : scheduler::Kernel {
    const LoopKernel* owner;
  };

  const std::shared_ptr<const jit::Source> source_;
  const jit::Source::Kernel& parsed_;
  const Code code_;
  const jit::Prover prover_;
  const DeviceProgram proved_;
  const DeviceProgram checked_;
  Stage loop_;
  Stage piece_;
  Stage finish_;
};

// Fills in the call's operands and scalars, or says what is wrong with the loop: loop_binding.cc.
absl::Status BindLoop(const LoopKernel& kernel, const Loop& loop, scheduler::Call& call);

// loop_pieces.cc. In a run with any device but the host, a reduction's piece has one more operand:
// scratch for kMaxGroups values. Values on their way to the result are Totals, so an integer takes
// two i64.
scheduler::TaskStream ExpandLoop(const scheduler::Call& call, const scheduler::Machine& machine);
inline constexpr int64_t kMaxGroups = 2048;

// The variants: loop_on_host.cc and loop_on_device.cc.
absl::Status RunPieceOnHost(const scheduler::Launch& launch);
absl::Status FinishOnHost(const scheduler::Launch& launch);
absl::Status RunPieceOnDevice(const scheduler::Launch& launch);
absl::Status FinishOnDevice(const scheduler::Launch& launch);

}  // namespace hetd::user
