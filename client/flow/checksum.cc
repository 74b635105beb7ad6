#include "client/flow/checksum.h"

#include <xxhash.h>

#include <algorithm>

#include "absl/strings/str_format.h"

namespace hetd::flow {
namespace {

constexpr absl::string_view kStart = "checksum ";
constexpr size_t kLineBytes = kStart.size() + 16 + 1;

}  // namespace

Checksum::Checksum()
    : hash_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  XXH3_64bits_reset(hash_.get());
}

void Checksum::Add(absl::string_view bytes) {
  const size_t due = std::max(tail_.size() + bytes.size(), kLineBytes) - kLineBytes;
  const size_t of_tail = std::min(due, tail_.size());
  XXH3_64bits_update(hash_.get(), tail_.data(), of_tail);
  XXH3_64bits_update(hash_.get(), bytes.data(), due - of_tail);
  bytes.remove_prefix(due - of_tail);
  tail_.erase(0, of_tail).append(bytes.data(), bytes.size());
}

std::string Checksum::LineOfHashed() const {
  return absl::StrFormat("%s%016x\n", kStart, XXH3_64bits_digest(hash_.get()));
}

std::string Checksum::Line() {
  XXH3_64bits_update(hash_.get(), tail_.data(), tail_.size());
  tail_.clear();
  return LineOfHashed();
}

bool Checksum::EndsWithLine() const { return tail_.starts_with(std::string(kStart)); }
bool Checksum::Matches() const { return tail_ == LineOfHashed(); }

}  // namespace hetd::flow
