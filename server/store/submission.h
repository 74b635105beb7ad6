// What a submission must be, before the store looks anything up.
#pragma once

#include "absl/status/status.h"
#include "hetd/v1/store.pb.h"

namespace hetd::store {

// After these, no name or digest can lead out of the folder that it is joined to.
absl::Status Check(const v1::FileName& file);
absl::Status Check(const v1::Submission& submission);

}  // namespace hetd::store
