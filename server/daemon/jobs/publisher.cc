#include "server/daemon/jobs/publisher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"
#include "server/daemon/system/shared_memory.h"

namespace hetd::daemon {
namespace {

constexpr int kMaxBuffers = 16;

}  // namespace

absl::Status Publisher::Begin(uint64_t sequence, const v1::Publish& request) {
  if (request.only_check()) {
    HETD_RETURN_IF_ERROR(names_.Reserve(account_.user().user(), request).status());
    answer_(wire::Answer(sequence, absl::OkStatus()));
    return absl::OkStatus();
  }
  if (request.buffers().empty() || request.buffers_size() > kMaxBuffers) {
    return absl::InvalidArgumentError(absl::StrCat("a name has 1 to ", kMaxBuffers, " buffers"));
  }
  Publication publication{sequence};
  std::vector<v1::Request> views;
  for (const uint64_t buffer : request.buffers()) {
    if (std::ranges::count(request.buffers(), buffer) > 1 ||
        Find(&Part::first_id, wire::FirstIdOf(buffer)).second != nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("buffer ", buffer, " is to be published twice"));
    }
    HETD_ASSIGN_OR_RETURN(JobMemory::Site site, memory_.Locate(buffer));
    v1::Request& view = views.emplace_back();
    view.set_sequence(next_sequence_++);
    view.mutable_open_view()->set_access(v1::ACCESS_READ);
    v1::Tile& whole = *view.mutable_open_view()->mutable_tile();
    whole.set_buffer(buffer);
    whole.set_rows(site.shape->spec.rows());
    whole.set_cols(site.shape->spec.cols());
    publication.parts.push_back(
        {buffer, wire::FirstIdOf(buffer), std::move(site), view.sequence()});
  }
  HETD_ASSIGN_OR_RETURN(publication.reservation, names_.Reserve(account_.user().user(), request));
  {
    const std::lock_guard lock(mutex_);
    publications_.push_back(std::move(publication));
  }
  for (v1::Request& view : views) Send(std::move(view));
  return absl::OkStatus();
}

std::pair<Publisher::Position, Publisher::Part*> Publisher::Find(uint64_t Part::* field,
                                                                 uint64_t value) {
  const std::lock_guard lock(mutex_);
  for (auto publication = publications_.begin(); publication != publications_.end();
       ++publication) {
    const auto part = std::ranges::find(publication->parts, value, field);
    if (part != publication->parts.end()) return {publication, &*part};
  }
  return {};
}

bool Publisher::Take(const v1::Response& response) {
  if (response.sequence() < kFirstSequence) return false;
  const auto [publication, part] = Find(&Part::view, response.sequence());
  if (part == nullptr || std::exchange(part->is_answered, true)) return true;
  publication->status.Update(wire::ToStatus(response.error()));
  if (std::ranges::all_of(publication->parts, &Part::is_answered)) {
    LetGo(*publication);
    FinishIfDone(publication);
  }
  return true;
}

// Whatever can be refused is done before any buffer is freed.
void Publisher::LetGo(Publication& publication) {
  for (Part& part : publication.parts) {
    publication.status.Update(memory_.Locate(part.buffer).status());
    if (publication.status.ok() && !part.site.is_alone) publication.status = Freeze(part);
  }
  publication.is_freed = publication.status.ok();
  for (const Part& part : publication.parts) {
    v1::Request request;
    if (publication.is_freed) {
      // So that the executor's mapping goes with the buffer.
      internal::ToExecutor drop;
      drop.mutable_drop_segment()->set_id(part.site.segment);
      if (part.site.is_alone) executor_.Send(drop, ExecutorLink::kNoDescriptor);
      request.mutable_free_buffer()->set_buffer(part.buffer);
      Send(request);
    }
    request.mutable_close_view()->set_view(part.view);
    Send(std::move(request));
  }
}

void Publisher::NoteReleased(uint64_t buffer) {
  const auto [publication, part] = Find(&Part::first_id, buffer);
  if (part == nullptr || !publication->is_freed || part->frozen != nullptr) return;
  publication->status.Update(Freeze(*part));
  FinishIfDone(publication);
}

absl::Status Publisher::Freeze(Part& part) {
  const JobMemory::Site& site = part.site;
  FrozenBuffer frozen{site.shape->spec, site.shape->bytes};
  HETD_ASSIGN_OR_RETURN(const Descriptor memory, memory_.Duplicate(site.segment));
  absl::StatusOr<Descriptor> sealed;
  if (site.is_alone) {
    frozen.charge = Budget::HandUp(memory_.TakeCharge(site.segment));
    frozen.descriptor = account_.user().descriptors().Force(1);  // In place of the segment's.
    sealed = daemon::Freeze(memory);
  } else {
    HETD_ASSIGN_OR_RETURN(frozen.charge,
                          account_.memory().TakeAbove(static_cast<int64_t>(frozen.bytes)));
    HETD_ASSIGN_OR_RETURN(frozen.descriptor, account_.descriptors().TakeAbove(1));
  }

  // A child that the client has forked may still have the pages mapped.
  if (!sealed.ok()) sealed = FrozenCopy(memory, site.offset, frozen.bytes);
  HETD_ASSIGN_OR_RETURN(frozen.memory, std::move(sealed));
  part.frozen = {new FrozenBuffer(std::move(frozen)),
                 [&account = account_.user()](FrozenBuffer* last) {
                   account.resources().retained.Follow(std::move(last->memory), account.memory());
                   delete last;
                 }};
  return absl::OkStatus();
}

void Publisher::FinishIfDone(Position publication) {
  account_.NoteRefusal(publication->status);
  v1::Response response = wire::Answer(publication->sequence, publication->status);
  if (publication->status.ok()) {
    FrozenBuffers buffers;
    for (const Part& part : publication->parts) {
      if (part.frozen == nullptr) return;
      buffers.push_back(part.frozen);
    }
    *response.mutable_named()->mutable_name() =
        names_.Fill(std::move(publication->reservation), std::move(buffers));
  }
  {
    const std::lock_guard lock(mutex_);
    publications_.erase(publication);
  }
  answer_(std::move(response));
}

void Publisher::Close() {
  const std::lock_guard lock(mutex_);
  publications_.clear();
}

void Publisher::Send(v1::Request request) {
  internal::ToExecutor message;
  *message.mutable_request() = std::move(request);
  executor_.Send(message, ExecutorLink::kNoDescriptor);
}

}  // namespace hetd::daemon
