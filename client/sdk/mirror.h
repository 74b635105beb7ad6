// Keeps a remote client's copy of a view in step with the node's, through hetd.v1.Transfer.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "client/sdk/channel.h"
#include "proto/chunks.h"

namespace hetd::internal {

// Each moves only the chunks that differ, and so goes on from where a broken connection left it.
class Mirror {
 public:
  Mirror(const Channel& channel, const std::string& job, uint64_t view) : channel_(channel) {
    view_.set_job(job);
    view_.set_view(view);
  }

  // With `is_blank`, the copy has never been touched and is not worth comparing.
  absl::Status Download(wire::Chunks& copy, bool is_blank) const;
  absl::Status Upload(wire::Chunks& copy) const;

 private:
  absl::Status UploadPart(wire::Chunks& copy, const v1::Checksums& held, uint64_t first) const;

  const Channel& channel_;
  v1::ViewName view_;
};

}  // namespace hetd::internal
