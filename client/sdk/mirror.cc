#include "client/sdk/mirror.h"

#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "hetd/v1/transfer.grpc.pb.h"

namespace hetd::internal {

absl::Status Mirror::Download(wire::Chunks& copy, bool is_blank) const {
  v1::Transfer::Stub stub(channel_.channel);
  return channel_.Persist([&]() -> absl::Status {
    v1::DownloadRequest request;
    *request.mutable_view() = view_;
    for (uint64_t i = 0; i < copy.count() && !is_blank; ++i)
      *request.mutable_held()->mutable_each() += copy.Checksum(i);
    grpc::ClientContext context;
    const auto reader = stub.Download(&context, request);
    absl::Status status;
    for (v1::Chunk chunk; status.ok() && reader->Read(&chunk); is_blank = false)
      status = copy.Write(chunk);
    if (!status.ok()) context.TryCancel();
    status.Update(FromGrpc(reader->Finish()));
    return status;
  });
}

absl::Status Mirror::Upload(wire::Chunks& copy) const {
  v1::Transfer::Stub stub(channel_.channel);
  return channel_.Persist([&]() -> absl::Status {
    v1::Checksums held;
    // One chunk takes no longer than asking about it.
    if (grpc::ClientContext asking; copy.count() > 1)
      HETD_RETURN_IF_ERROR(FromGrpc(stub.Compare(&asking, view_, &held)));
    grpc::ClientContext context;
    v1::Uploaded uploaded;
    const auto writer = stub.Upload(&context, &uploaded);
    v1::Chunk chunk;
    *chunk.mutable_view() = view_;
    for (uint64_t i = 0; i < copy.count(); ++i) {
      if (!copy.ReadIfChanged(i, held, chunk)) continue;
      if (!writer->Write(chunk)) break;
      chunk.clear_view();
    }
    writer->WritesDone();
    return FromGrpc(writer->Finish());
  });
}

}  // namespace hetd::internal
