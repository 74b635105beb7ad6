#include "client/sdk/mirror.h"

#include <algorithm>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "hetd/v1/transfer.grpc.pb.h"

namespace hetd::internal {
namespace {

// A call's end bounds what is on its way, of which gRPC alone would let hundreds of megabytes queue
// up. Several calls at once were slower.
constexpr uint64_t kChunksInCall = 256;

}  // namespace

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

absl::Status Mirror::UploadPart(wire::Chunks& copy, const v1::Checksums& held,
                                uint64_t first) const {
  grpc::ClientContext context;
  v1::Uploaded uploaded;
  std::unique_ptr<grpc::ClientWriter<v1::Chunk>> writer;
  v1::Chunk chunk;
  *chunk.mutable_view() = view_;
  for (uint64_t index = first; index < std::min(first + kChunksInCall, copy.count()); ++index) {
    if (!copy.ReadIfChanged(index, held, chunk)) continue;
    if (writer == nullptr)
      writer = v1::Transfer::Stub(channel_.channel).Upload(&context, &uploaded);
    if (!writer->Write(chunk)) break;
    chunk.clear_view();
  }
  if (writer == nullptr) return absl::OkStatus();
  writer->WritesDone();
  return FromGrpc(writer->Finish());
}

absl::Status Mirror::Upload(wire::Chunks& copy) const {
  v1::Transfer::Stub stub(channel_.channel);
  v1::CompareRequest request;
  *request.mutable_view() = view_;
  for (uint64_t i = 0; i < copy.count(); ++i)
    absl::StrAppend(request.mutable_first_elements(), copy.FirstElement(i));
  return channel_.Persist([&]() -> absl::Status {
    v1::Checksums held;
    // One chunk takes no longer than asking about it.
    if (grpc::ClientContext asking; copy.count() > 1)
      HETD_RETURN_IF_ERROR(FromGrpc(stub.Compare(&asking, request, &held)));
    for (uint64_t first = 0; first < copy.count(); first += kChunksInCall)
      HETD_RETURN_IF_ERROR(UploadPart(copy, held, first));
    return absl::OkStatus();
  });
}

}  // namespace hetd::internal
