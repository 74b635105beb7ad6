// hetd.v1.Store.
#include <algorithm>

#include "base/files.h"
#include "hetd/v1/store.grpc.pb.h"
#include "proto/stored_jobs.h"
#include "server/daemon/rpc/authenticator.h"

namespace hetd::daemon {
namespace {

using store::Store;

constexpr double kLongestWait = 60;
// The synchronous server has no wake-up for a cancelled call.
constexpr double kCancellationCheckSeconds = 0.25;

class StoreService final : public Guarded<v1::Store::Service> {
 public:
  using Guarded::Guarded;

  grpc::Status Submit(grpc::ServerContext* context, const v1::Submission* submission,
                      v1::Submitted* response) override {
    return Answering(*context, *response, [&](uid_t user) -> absl::StatusOr<v1::Submitted> {
      HETD_ASSIGN_OR_RETURN(Store* const store, node_.store());
      HETD_RETURN_IF_ERROR(node_.MayLoad(user));
      return store->Submit(user, *submission);
    });
  }

  grpc::Status PutFile(grpc::ServerContext* context, grpc::ServerReader<v1::FilePart>* reader,
                       v1::FileName* response) override {
    return Answering(*context, *response, [&](uid_t user) -> absl::StatusOr<v1::FileName> {
      HETD_ASSIGN_OR_RETURN(Store* const store, node_.store());
      HETD_ASSIGN_OR_RETURN(const Budget::Charge descriptor,
                            node_.accounts().Of(user).descriptors().Take(1));
      v1::FilePart part;
      reader->Read(&part);
      v1::FileName file = part.file();
      bool is_first = true;
      absl::Status status;
      status.Update(
          store->PutFile(user, file, part.offset(), [&]() -> std::optional<absl::string_view> {
            status = authenticator_.Recheck(*context);
            if (status.ok() && (std::exchange(is_first, false) || reader->Read(&part)))
              return part.data();
            return std::nullopt;
          }));
      HETD_RETURN_IF_ERROR(status);
      return file;
    });
  }

  grpc::Status GetFile(grpc::ServerContext* context, const v1::FilePart* request,
                       grpc::ServerWriter<v1::FilePart>* writer) override {
    return Serve(*context, [&](uid_t user) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(const Store* const store, node_.store());
      HETD_ASSIGN_OR_RETURN(const Budget::Charge descriptor,
                            node_.accounts().Of(user).descriptors().Take(1));
      HETD_ASSIGN_OR_RETURN(const Descriptor file, store->OpenFile(user, request->file()));
      v1::FilePart part;
      for (uint64_t offset = request->offset();; offset += part.data().size()) {
        HETD_ASSIGN_OR_RETURN(*part.mutable_data(),
                              ReadAt(file.get(), offset, wire::Chunks::kBytes));
        if (part.data().empty() || !writer->Write(part)) return absl::OkStatus();
        HETD_RETURN_IF_ERROR(authenticator_.Recheck(*context));
      }
    });
  }

  grpc::Status GetJob(grpc::ServerContext* context, const v1::StoredJobRequest* request,
                      v1::StoredJob* response) override {
    const double deadline = SteadySeconds() + std::min(kLongestWait, request->wait_seconds());
    return Answering(
        *context, *response,
        [&](uid_t user) -> absl::StatusOr<v1::StoredJob> {
          HETD_ASSIGN_OR_RETURN(Store* const store, node_.store());
          HETD_ASSIGN_OR_RETURN(const std::string id, request->key().empty()
                                                          ? request->id()
                                                          : store->IdOfKey(user, request->key()));
          for (;;) {
            const double left =
                std::clamp(deadline - SteadySeconds(), 0.0, kCancellationCheckSeconds);
            HETD_ASSIGN_OR_RETURN(v1::StoredJob job, store->Get(user, id, Store::Duration(left)));
            HETD_RETURN_IF_ERROR(authenticator_.Recheck(*context));
            if (wire::HasEnded(job) || left == 0 || context->IsCancelled()) return job;
          }
        },
        Purpose::kControl);
  }

  grpc::Status RemoveJob(grpc::ServerContext* context, const v1::StoredJobRequest* request,
                         v1::StoredJob* response) override {
    return Answering(
        *context, *response,
        [&](uid_t user) -> absl::StatusOr<v1::StoredJob> {
          HETD_ASSIGN_OR_RETURN(Store* const store, node_.store());
          return store->Remove(user, request->id());
        },
        Purpose::kControl);
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeStoreService(Node& node, Authenticator& authenticator) {
  return std::make_unique<StoreService>(node, authenticator);
}

}  // namespace hetd::daemon
