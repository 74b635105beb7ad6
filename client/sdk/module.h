// A source or a library, ready to be sent to any job.
#pragma once

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "hetd/v1/hetd.pb.h"

namespace hetd::internal {

struct Module {
  // It follows from the contents, so equal texts are one module to a job.
  const std::string& id() const { return request.load().module(); }

  v1::Request request;
  absl::Status refusal;  // Why it cannot be sent.
};

using Modules = absl::flat_hash_map<std::string, std::shared_ptr<const Module>>;

}  // namespace hetd::internal
