#include "client/sdk/mirror.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>
#include <vector>

#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "hetd/v1/transfer.grpc.pb.h"

namespace hetd::internal {
namespace {

// While one call encrypts and sends, the others' chunks are hashed and copied, at both ends. Short
// calls bound what is on its way, of which gRPC alone would let hundreds of megabytes queue up.
constexpr uint64_t kCallsAtOnce = 3;
constexpr uint64_t kChunksInCall = 32;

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

absl::Status Mirror::Upload(const wire::Chunks& copy) const {
  const uint64_t lanes = std::min<uint64_t>(kCallsAtOnce, copy.count() / kChunksInCall);
  v1::Transfer::Stub stub(channel_.channel);
  return channel_.Persist([&]() -> absl::Status {
    v1::Checksums held;
    // One chunk takes no longer than asking about it.
    if (grpc::ClientContext asking; copy.count() > 1)
      HETD_RETURN_IF_ERROR(FromGrpc(stub.Compare(&asking, view_, &held)));
    std::atomic<uint64_t> next = 0;
    const auto lane = [&] {
      wire::Chunks own = copy;
      absl::Status status;
      for (uint64_t first = next.fetch_add(kChunksInCall); status.ok() && first < copy.count();
           first = next.fetch_add(kChunksInCall))
        status = UploadPart(own, held, first);
      return status;
    };
    std::vector<std::future<absl::Status>> others;
    while (others.size() + 1 < lanes) others.push_back(std::async(lane));
    absl::Status status = lane();
    for (auto& other : others) status.Update(other.get());
    return status;
  });
}

}  // namespace hetd::internal
