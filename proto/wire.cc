#include "proto/wire.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace hetd::wire {

v1::Error ToError(const absl::Status& status) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_message(AsUtf8(status.message()));
  return error;
}

absl::Status ToStatus(const v1::Error& error) {
  return {static_cast<absl::StatusCode>(error.code()), error.message()};
}

v1::Response Answer(uint64_t sequence, const absl::Status& status) {
  v1::Response response;
  response.set_sequence(sequence);
  if (!status.ok()) *response.mutable_error() = ToError(status);
  return response;
}

bool IsUtf8(const std::string& text) { return AsUtf8(text) == text; }

std::string AsUtf8(absl::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character first = Character::Of(text);
    const absl::string_view bytes = text.substr(0, first.bytes);
    result += first.is_valid ? std::string(bytes) : absl::CHexEscape(bytes);
    text.remove_prefix(first.bytes);
  }
  return result;
}

absl::Status CheckName(const std::string& name) {
  if (IsUtf8(name)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the name ", Quoted(name), " is not UTF-8"));
}

absl::Status CheckJobName(const std::string& name) {
  constexpr size_t kLongest = 64;
  if (name.size() <= kLongest && std::ranges::none_of(name, absl::ascii_iscntrl))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a job's name has at most ", kLongest, " bytes, and no control codes"));
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kLongest = 64;
  return hetd::Quoted(text, '\'', kLongest);
}

}  // namespace hetd::wire
