// A user's source in the kernel dialect, read once: its kernels, and what is known of each.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "kernels/jit/accesses.h"
#include "kernels/jit/printer.h"
#include "kernels/jit/signature.h"
#include "kernels/jit/tree.h"

namespace hetd::jit {

inline constexpr size_t kMaxSourceBytes = 1 << 20;
inline constexpr size_t kMaxKernels = 256;

// `text` behind a #line directive that names it, without a byte order mark.
std::string WithOwnLines(absl::string_view name, absl::string_view text);

// A compiler's error, with what the user declared under its own name.
absl::Status InUsersTerms(const absl::Status& error);

// Immutable.
class Source {
 public:
  struct Kernel {
    Signature signature;
    AccessPattern pattern;  // It points into the source's tree.
    CheckedKernel checked;
  };

  // `name` stands for it in messages, which give the line.
  static absl::StatusOr<std::unique_ptr<const Source>> Parse(std::string name, std::string text);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const std::string& name() const { return name_; }
  const std::vector<Kernel>& kernels() const { return kernels_; }

 private:
  Source(std::string name, std::string text);

  // An error begins with its line and a colon.
  absl::Status Read();
  absl::Status AddKernel(const Function& function);

  const std::string name_;
  const std::string text_;
  Tree tree_;
  std::vector<Kernel> kernels_;
  size_t printed_bytes_ = 0;
};

}  // namespace hetd::jit
