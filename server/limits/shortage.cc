#include "server/limits/shortage.h"

namespace hetd::limits {
namespace {

constexpr char kTooMuch[] = "hetd/too-much";

}  // namespace

absl::Status TooMuchError(absl::string_view message) {
  absl::Status status = absl::ResourceExhaustedError(message);
  status.SetPayload(kTooMuch, {});
  return status;
}

bool IsShortage(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && !status.GetPayload(kTooMuch).has_value();
}

}  // namespace hetd::limits
