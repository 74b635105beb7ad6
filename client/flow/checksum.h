// The last line of a checkpoint: "checksum", and the XXH3 of all that comes before the line.
#pragma once

#include <memory>
#include <string>

#include "absl/strings/string_view.h"

struct XXH3_state_s;

namespace hetd::flow {

class Checksum {
 public:
  Checksum();

  // The file's bytes, in order.
  void Add(absl::string_view bytes);

  // For a writer: what must follow them.
  std::string Line();
  // For a reader, who has added that line too.
  bool EndsWithLine() const;
  bool Matches() const;

 private:
  std::string LineOfHashed() const;

  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> hash_;
  std::string tail_;  // As long as the line, and not hashed yet.
};

}  // namespace hetd::flow
