// Fuzzes the executor's end of a lane with all that a client can do: write entries of any kind, and
// change any byte of the shared page at any time. The input is a series of such actions.

#include <sys/socket.h>

#include <memory>

#include "proto/wire.h"
#include "server/executor/buffer_pool.h"
#include "server/executor/lane_outbox.h"
#include "server/executor/lane_reader.h"
#include "tests/fuzz/check_reader.h"

namespace hetd::executor {
namespace {

using test::Require;

constexpr uint64_t kBuffers = 4;

class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view Bytes(size_t count) {
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  uint64_t Number(size_t size) {
    uint64_t number = 0;
    Bytes(size).copy(reinterpret_cast<char*>(&number), size);
    return number;
  }

 private:
  std::string_view rest_;
};

// A job with a few buffers, which answers each request and runs nothing.
class Job final : public LaneReader::Handler {
 public:
  Job() {
    internal::AddBuffers request;
    request.mutable_spec()->set_type(v1::ELEMENT_TYPE_F64);
    request.mutable_spec()->set_rows(1);
    request.mutable_spec()->set_cols(1);
    request.mutable_spec()->set_stride(1);
    request.mutable_spec()->set_scratch(true);
    request.set_bytes(sizeof(double));
    for (uint64_t id = 1; id <= kBuffers; ++id)
      request.mutable_buffers()->add_placements()->set_buffer(id);
    Require(buffers_.Add(request).ok(), "the job has buffers");
  }

  void Act(Input& input) {
    const uint64_t action = input.Number(1) % 8;
    if (action < 3) {
      const auto kind = static_cast<uint32_t>(input.Number(1));
      const std::string_view payload = input.Bytes(input.Number(1));
      // So many times that the rings go round, and fill.
      for (int times = action == 2 ? 3000 : 1; times > 0; --times) {
        if (client_.HasRoom(lane::Ring::EntryBytes(payload.size()))) client_.Write(kind, {payload});
      }
    } else if (action == 3) {
      const size_t at = input.Number(3) % sizeof(lane::Page);
      input.Bytes(input.Number(1))
          .copy(reinterpret_cast<char*>(page_.get()) + at, sizeof(lane::Page) - at);
    } else if (action == 4) {
      const uint64_t which = input.Number(1);
      lane::Ring& ring = which % 2 == 0 ? page_->requests : page_->answers;
      (which / 2 % 2 == 0 ? ring.written : ring.released) += input.Number(which / 4 % 9);
    } else if (action == 5) {
      reader_.NotePassed(input.Number(1));
    } else if (action == 6) {
      pool_.ReleaseAll();
    }
    Read();
  }

  void Handle(v1::Request& request) override {
    Require(wire::MayGoByLane(request), "what is for the daemon does not come this way");
    Take(request.sequence());
    for (int i = 0; i < (request.has_wait() ? 5000 : 1); ++i)
      answers_.Post(wire::Answer(request.sequence(), absl::OkStatus()));
  }
  void Repeat(const lane::RepeatHeader& header, absl::Span<const scheduler::Scalar> values,
              absl::FunctionRef<void()> take) override {
    Require(values.size() * sizeof(lane::Number) <= lane::Ring::kMaxPayloadBytes, "it is bounded");
    take();
    Take(header.sequence);
    answers_.Post(lane::BriefReport{header.sequence});
  }
  absl::Status Pool(const lane::PoolEntry& entry) override { return pool_.Put(entry, 0); }
  absl::Status Reuse(const lane::PoolEntry& entry) override { return pool_.Reuse(entry); }

 private:
  void Take(uint64_t sequence) {
    Require(lane::IsSequence(sequence) && sequence > last_sequence_, "no number comes twice");
    last_sequence_ = sequence;
  }

  void Read() {
    if (answers_.CanFlush()) answers_.Flush();
    for (uint64_t steps = 0; reader_.HasRequest(); ++steps) {
      Require(!is_damaged_, "a damaged lane is read no further");
      Require(steps <= lane::Ring::kBytes / sizeof(lane::Ring::Header), "a ring has an end");
      const absl::StatusOr<bool> is_taken = reader_.Step(*this);
      test::CheckClientRefusal(is_taken.status(), 0);
      is_damaged_ = !is_taken.ok();
      reader_.Release();
    }
    Require(buffers_.All().size() <= kBuffers, "the pool makes no buffer");
  }

  const std::unique_ptr<lane::Page> page_ = std::make_unique<lane::Page>();
  lane::RingWriter client_{page_->requests};

  const Descriptor socket_{socket(AF_UNIX, SOCK_STREAM, 0)};  // The outbox gives up on it at once.
  Outbox outbox_{socket_.get()};
  const v1::Inventory inventory_;
  const link::LeasePage lease_{};
  link::DemandPage demand_{};
  const LeaseHolder lease_holder_{lease_, demand_, inventory_};
  BufferTable buffers_{outbox_, lease_holder_, page_.get()};
  BufferPool pool_{*page_, buffers_, demand_};
  LaneOutbox answers_{*page_, lease_, {[](const v1::Response&) {}, [](const absl::Status&) {}}};
  LaneReader reader_{*page_};
  uint64_t last_sequence_ = 0;
  bool is_damaged_ = false;
};

}  // namespace
}  // namespace hetd::executor

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer silence;
  hetd::executor::Input input({reinterpret_cast<const char*>(data), size});
  hetd::executor::Job job;
  while (!input.empty()) job.Act(input);
  return 0;
}
