// A user's source in the kernel dialect: its kernels, and its text as compilers are to see it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "kernels/jit/signature.h"
#include "kernels/jit/tokens.h"

namespace hetd::jit {

inline constexpr size_t kMaxSourceBytes = 1 << 20;

// Put before the name of each of the user's functions, since names such as `dot` and `step` are
// taken in OpenCL C.
inline constexpr char kUserPrefix[] = "hetd_user_";

// `text` behind a #line directive that names it, without a byte order mark.
std::string WithOwnLines(absl::string_view name, absl::string_view text);

// A compiler's error, with the user's functions under their own names.
absl::Status InUsersTerms(const absl::Status& error);

// Immutable.
class Source {
 public:
  // `name` stands for it in messages, which give the line. Only declarations are checked.
  static absl::StatusOr<std::unique_ptr<const Source>> Parse(std::string name, std::string text);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const std::string& name() const { return name_; }
  const std::vector<Signature>& kernels() const { return kernels_; }

  std::string Text() const;
  // Without the functions that `kernel` cannot reach, which may need more than a device has.
  std::string TextFor(const Signature& kernel) const;
  bool NeedsF64(const Signature& kernel) const;

 private:
  struct Function {
    absl::string_view name;
    absl::Span<const Token> tokens;
  };
  using Words = absl::flat_hash_set<absl::string_view>;

  Source(std::string name, std::string text);

  absl::Status FindFunctions();
  // Consumes the function at the front of `rest`.
  absl::Status ReadFunction(absl::Span<const Token>& rest, const TypeNames& types);
  absl::Status Refuse(const Token& at, absl::string_view cause) const;
  Words ReachedFrom(const Signature& kernel) const;
  std::string Renamed(absl::string_view text) const;

  const std::string name_;
  const std::string text_;
  const Tokens tokens_;
  std::vector<Function> functions_;
  std::vector<Signature> kernels_;
  Words outside_functions_;
};

}  // namespace hetd::jit
