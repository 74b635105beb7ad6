// What a stored job's messages may hold, and what a job takes from those that it waits for.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hetd/v1/store.pb.h"

namespace hetd::store {

bool IsDigest(const std::string& text);
absl::Status Check(const v1::FileName& file);
absl::Status Check(const v1::Submission& submission);

// The inputs that it has so far, and its outputs.
std::vector<const v1::StoredFile*> FilesOf(const v1::StoredJob& job);

// Makes it "cancelled" or "failed", as the cause says.
void Fail(v1::StoredJob& job, const absl::Status& cause);
// Gives `job` what it takes from `earlier`, which has ended, or else fails it.
void Inherit(const v1::StoredJob& earlier, v1::StoredJob& job);

}  // namespace hetd::store
