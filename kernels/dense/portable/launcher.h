// One task's launches of the dense device code, and the device memory that they borrow.
#pragma once

#include <complex>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/dense/portable/program.h"
#include "kernels/dense/primitives/block.h"
#include "kernels/dense/primitives/primitives.h"
#include "scheduler/operation/launch.h"

namespace hetd::dense::portable {

// Limits a kernel to the matrices whose i32 in `doubtful` is not 0, if `applies`.
struct Condition {
  static Condition IfSet(const Block& doubtful) { return {true, doubtful}; }
  // A kernel's every pointer needs a value, so it takes any block.
  static Condition Always(const Block& any) { return {false, any}; }

  bool applies;
  Block doubtful;
};

// Failures go to `owner`, and nothing is launched after one.
class Launcher {
 public:
  Launcher(const scheduler::Launch& launch, Primitives& owner) : launch_(launch), owner_(owner) {}

  // Queues `groups` groups of `entry` for each matrix of `like`, in the program for its type. The
  // kernel receives a Block as TILE, a Blocking as BLOCKING, a Condition as CONDITION, a complex
  // number as NUMBER, an int64_t as INDEX, and an int32_t, bool or enumerator as int.
  template <typename... Values>
  void Run(const Block& like, absl::string_view entry, int64_t groups, const Values&... values) {
    if (!owner_.status().ok()) return;
    Arguments arguments{.is_f64 = NeedsF64(like.type)};
    (arguments.Append(values), ...);
    owner_.Fail(Launch(like, entry, groups, arguments));
  }

  // Memory that lasts until the task's work has run. A want of it is not a failure of `owner`.
  absl::StatusOr<scheduler::Memory*> Allocate(int64_t bytes) const {
    return launch_.epilogue->Temporary(bytes);
  }
  // Likewise, a compact block.
  absl::StatusOr<Block> NewBlock(ElementType type, int64_t rows, int64_t cols, int64_t count) const;
  // Adjacent i32s that start as 0, one for each matrix of `like`, where kernels note a finding
  // without a trip to the host.
  absl::StatusOr<Block> NewFlags(const Block& like);

  // c = α Σ x + β c within `shape`, over the first `terms` matrices of the batch x. With several,
  // c is a single matrix.
  void Accumulate(Shape shape, Complex alpha, const Block& x, int64_t terms, Complex beta,
                  const Block& c);

 private:
  struct Arguments {
    void Append(int32_t value) { list.emplace_back(value); }
    void Append(int64_t value) { list.emplace_back(value); }
    void Append(scheduler::Memory* memory) { list.emplace_back(memory); }
    void Append(const Block& block);
    void Append(const Blocking& blocking);
    void Append(const Condition& condition);
    void Append(const Complex& number);

    bool is_f64;
    absl::InlinedVector<scheduler::LaunchArgument, 32> list;
  };

  absl::Status Launch(const Block& like, absl::string_view entry, int64_t groups,
                      const Arguments& arguments);

  const scheduler::Launch& launch_;
  Primitives& owner_;
  scheduler::Program* program_ = nullptr;  // The last that was used, which is for `type_`.
  ElementType type_ = ElementType::kI32;
};

}  // namespace hetd::dense::portable
