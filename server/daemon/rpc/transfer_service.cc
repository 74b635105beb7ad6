// hetd.v1.Transfer. A view is held for one chunk at a time, and never across the network.
#include "hetd/v1/transfer.grpc.pb.h"
#include "server/daemon/rpc/authenticator.h"

namespace hetd::daemon {
namespace {

using wire::Chunks;

class TransferService final : public Guarded<v1::Transfer::Service> {
 public:
  using Guarded::Guarded;

  grpc::Status Compare(grpc::ServerContext* context, const v1::CompareRequest* request,
                       v1::Checksums* checksums) override {
    return Serve(*context, [&](uid_t user) {
      return ForEachChunk(
          user, request->view(),
          [&](Chunks& chunks, uint64_t index) {
            *checksums->mutable_each() += chunks.ChecksumIfAlike(index, request->first_elements());
          },
          [&] { return context->IsCancelled() ? absl::CancelledError() : absl::OkStatus(); });
    });
  }

  grpc::Status Upload(grpc::ServerContext* context, grpc::ServerReader<v1::Chunk>* reader,
                      v1::Uploaded*) override {
    return Serve(*context, [&](uid_t user) -> absl::Status {
      v1::Chunk chunk;
      if (!reader->Read(&chunk)) return absl::OkStatus();
      const uint64_t view = chunk.view().view();
      HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, node_.Use(user, chunk.view().job()));
      do {
        HETD_RETURN_IF_ERROR(Proceed(*context, chunk.index()));
        HETD_RETURN_IF_ERROR(
            job->WithView(view, true, [&](Chunks& chunks) { return chunks.Write(chunk); }));
      } while (reader->Read(&chunk));
      return absl::OkStatus();
    });
  }

  grpc::Status Download(grpc::ServerContext* context, const v1::DownloadRequest* request,
                        grpc::ServerWriter<v1::Chunk>* writer) override {
    v1::Chunk chunk;
    bool differs = false;
    const auto read = [&](Chunks& chunks, uint64_t index) {
      differs = chunks.ReadIfChanged(index, request->held(), chunk);
    };
    const auto send = [&]() -> absl::Status {
      if (differs && !writer->Write(chunk)) return absl::CancelledError();
      return differs ? Proceed(*context, chunk.index()) : absl::OkStatus();
    };
    return Serve(*context,
                 [&](uid_t user) { return ForEachChunk(user, request->view(), read, send); });
  }

 private:
  absl::Status Proceed(const grpc::ServerContext& context, uint64_t index) {
    constexpr uint64_t kChunksBetweenChecks = 64;
    return (index + 1) % kChunksBetweenChecks == 0 ? authenticator_.Recheck(context)
                                                   : absl::OkStatus();
  }

  absl::Status ForEachChunk(uid_t user, const v1::ViewName& view,
                            absl::FunctionRef<void(Chunks&, uint64_t)> holding,
                            absl::FunctionRef<absl::Status()> between) {
    HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, node_.Use(user, view.job()));
    for (uint64_t index = 0, count = 1; index < count; ++index) {
      HETD_RETURN_IF_ERROR(job->WithView(view.view(), false, [&](Chunks& chunks) {
        count = chunks.count();
        holding(chunks, index);
        return absl::OkStatus();
      }));
      HETD_RETURN_IF_ERROR(between());
    }
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTransferService(Node& node, Authenticator& authenticator) {
  return std::make_unique<TransferService>(node, authenticator);
}

}  // namespace hetd::daemon
