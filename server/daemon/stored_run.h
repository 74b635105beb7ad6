// One run of a stored job: a sandboxed het in a folder of its own.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/quotas.h"
#include "server/store/store.h"

namespace hetd::daemon {

// The daemon's ends of a command's two connections, which are non-blocking.
struct StagedClient {
  uid_t user;
  std::string job;
  Descriptor calls, descriptors;
};

struct StoredRun {
  // Returns the outcome for Store::End, with the outputs in Store::WorkFolderOf. It cuts the run
  // short once `is_wanted` fails. An error is the node's, and not the command's.
  absl::StatusOr<v1::StoredJob> Run(const v1::StoredJob& job,
                                    absl::FunctionRef<bool()> is_wanted) const;

  store::Store& store;
  std::filesystem::path programs;
  std::function<void(StagedClient)> serve;
  uid_t user;
  Quotas quotas;
};

}  // namespace hetd::daemon
