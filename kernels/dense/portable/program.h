// The dense device code, and its launch on a task's queue.
#pragma once

#include <complex>
#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "kernels/dense/block.h"
#include "scheduler/launch.h"

namespace hetd::dense::portable {

// All of it, for a real or complex type.
std::string Source(ElementType type);

// A block cut into parts, one for each group. The work-items of a group form a patch with
// `lanes_down` rows, which steps over the part.
struct Blocking {
  static Blocking Of(const Block& block);

  int64_t blocks_down() const { return CeilDiv(rows, block_rows); }
  int64_t blocks() const { return blocks_down() * CeilDiv(cols, block_cols); }

  int64_t rows;
  int64_t cols;
  int32_t lanes_down;  // A power of two.
  int64_t block_rows;
  int64_t block_cols;
};

class Programs {
 public:
  explicit Programs(const scheduler::Launch& launch) : launch_(launch) {}

  // Queues `groups` groups of `entry` for each matrix of `like`, in the program for its type. The
  // kernel receives a Block as TILE, a Blocking as BLOCKING, a complex number as NUMBER, an int64_t
  // as INDEX, and an int32_t, bool or enumerator as int.
  template <typename... Values>
  absl::Status Run(const Block& like, absl::string_view entry, int64_t groups,
                   const Values&... values) {
    Arguments arguments{.is_f64 = NeedsF64(like.type)};
    (arguments.Append(values), ...);
    return Launch(like, entry, groups, arguments);
  }

 private:
  struct Arguments {
    void Append(int32_t value) { list.emplace_back(value); }
    void Append(int64_t value) { list.emplace_back(value); }
    void Append(const Block& block);
    void Append(const Blocking& blocking);
    void Append(const std::complex<double>& number);

    bool is_f64;
    absl::InlinedVector<scheduler::LaunchArgument, 32> list;
  };

  absl::Status Launch(const Block& like, absl::string_view entry, int64_t groups,
                      const Arguments& arguments);

  const scheduler::Launch& launch_;
  scheduler::Program* program_ = nullptr;  // The last that was used, which is for `type_`.
  ElementType type_ = ElementType::kI32;
};

}  // namespace hetd::dense::portable
