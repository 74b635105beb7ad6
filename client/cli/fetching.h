// Brings a stored job's outputs to this machine.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "client/cli/report.h"
#include "client/sdk/store_client.h"

namespace hetd::cli {

// What becomes of a file with other contents that lies where an output goes.
enum class OnClash : uint8_t { kOverwrite, kKeepAside };

// All or none. `place` gives the path for a base name.
absl::Status FetchOutputs(const internal::StoreClient& store, const v1::StoredJob& job,
                          absl::FunctionRef<std::string(const std::string&)> place,
                          OnClash on_clash, Report& report);

}  // namespace hetd::cli
