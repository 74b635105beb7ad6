// What a program asks for: a kernel applied to tiles and scalars. The graph makes a task of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "scheduler/device/device.h"
#include "scheduler/memory/tile.h"

namespace hetd::scheduler {

struct Kernel;
struct Milestone;

// A number passed by value.
class Scalar {
 public:
  static constexpr Scalar Real(double value) { return Complex(value, 0); }
  static constexpr Scalar Complex(double real, double imag) { return {real, imag, 0, false}; }
  static constexpr Scalar Integer(int64_t value) { return {0, 0, value, true}; }

  constexpr bool is_integer() const { return is_integer_; }
  constexpr double real() const { return is_integer_ ? static_cast<double>(integer_) : real_; }
  constexpr double imag() const { return imag_; }
  // Requires is_integer().
  constexpr int64_t integer() const { return integer_; }

 private:
  constexpr Scalar(double real, double imag, int64_t integer, bool is_integer)
      : real_(real), imag_(imag), integer_(integer), is_integer_(is_integer) {}

  double real_;
  double imag_;
  int64_t integer_;
  bool is_integer_;
};

// The element at a host address.
Scalar ScalarAt(ElementType type, const std::byte* address);

// Ordering and placement beyond what the operands imply.
struct Order {
  // Among ready tasks the higher goes first, and then the earlier.
  int64_t priority = 0;
  // Explicit edges: the call waits for every earlier call that reaches one of `after`.
  std::vector<std::shared_ptr<Milestone>> after;
  std::vector<std::shared_ptr<Milestone>> reaches;
  DeviceSet devices = kAllDevices;  // Narrows the run's.
  // An algorithm's choice among those. It gives way if none of them is leased.
  DeviceSet preferred = kAllDevices;
  int home = kNoDevice;  // Advice to the policy: see Layout.
};

// Bookkeeping that needs a tile's bytes on the host: opening a view, or reading a scalar.
struct HostAction {
  // If set, it is given the first operand's address once that is current, or why it is not.
  std::function<void(absl::StatusOr<std::byte*>)> run;
  // The stream that yielded the call is not resumed until `run` has returned.
  bool suspends_stream = false;
  // Failed operands do not fail the call, and those that it writes are cleared.
  bool clears_failure = false;
  // The copies to the host are started and not waited for.
  bool only_starts = false;
  // If it is not OK, the call fails with it.
  absl::Status failure;
  // If set and true when the call's turn comes, nothing is moved, run or cleared.
  std::function<bool()> withdrawn;
};

// A call with no kernel runs on no device and is not counted as a task. It performs its action, if
// it has one, and passes order and failure from what it reads to what it writes.
struct Call {
  const Kernel* kernel = nullptr;
  absl::InlinedVector<Operand, 3> operands;
  absl::InlinedVector<Scalar, 2> scalars;
  Order order;
  std::unique_ptr<HostAction> action;

  const Tile& tile(size_t index) const { return operands[index].tile; }
};

// Sets `*value` to the first element of `tile`, or its real part, in program order. The stream that
// yields this call resumes when the value, or the failure of the tile, is there.
Call Fetch(const Tile& tile, absl::StatusOr<double>* value);

// Gives `read` the host's address of `tile` in program order, or the tile's failure. The stream
// that yields this call resumes afterwards.
Call Inspect(const Tile& tile, std::function<void(absl::StatusOr<std::byte*>)> read);

// Fetch without waiting: `deliver` is called on some thread before the run ends, unless the tile
// has failed.
Call Report(const Tile& tile, std::function<void(Scalar)> deliver);

// Passes the failure of `failed` on to `output`, which a stream will now not compute.
Call PassFailure(const Tile& failed, const Tile& output);

// Fails `output` for a cause that the stream has found.
Call Fail(const Tile& output, absl::Status cause);

// Sets a column of f64 on the host, in program order.
Call Store(const Tile& tile, std::vector<double> values);

}  // namespace hetd::scheduler
