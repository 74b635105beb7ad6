// Fuzzes the way from a remote view to a buffer's bytes, with an executor that grants every view.
// The input is a CreateBuffers, an OpenView and chunks, each after its length as a varint.

#include <algorithm>
#include <atomic>
#include <string>

#include "base/files.h"
#include "base/status_macros.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "server/daemon/accounts/accounts.h"
#include "server/daemon/jobs/remote_views.h"
#include "tests/fuzz/check_reader.h"

namespace hetd {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::util::ParseDelimitedFromCodedStream;
using test::Require;
using wire::Chunks;

constexpr uint64_t kView = 1;

// Where a byte of a view lies in its buffer, from transfer.proto's words.
uint64_t PlaceOf(uint64_t byte, const v1::BufferSpec& spec, const v1::Tile& tile) {
  const uint64_t size = wire::kElementBytes[spec.type()], element = byte / size;
  const uint64_t index = spec.row_major() ? (tile.row() + element / tile.cols()) * spec.stride() +
                                                tile.col() + element % tile.cols()
                                          : (tile.col() + element / tile.rows()) * spec.stride() +
                                                tile.row() + element % tile.rows();
  return index * size + byte % size;
}

class Transfers {
 public:
  absl::Status Open(const v1::CreateBuffers& create, const v1::OpenView& view) {
    if (create.count() > 100) return absl::OutOfRangeError("sound, and slow");
    HETD_RETURN_IF_ERROR(memory_.Create(create).status());
    v1::Request request;
    request.set_sequence(kView);
    *request.mutable_open_view() = view;
    remote_views_.NoteRequest(request);
    v1::Response grant;
    grant.set_sequence(kView);
    grant.mutable_view();
    remote_views_.NoteAnswer(grant);
    HETD_ASSIGN_OR_RETURN(pages_, memory_.PagesOf(view.tile().buffer()));
    tile_ = view.tile();
    expected_ = Segment();
    return absl::OkStatus();
  }

  // A chunk without a checksum is made sound: it gets its length by repeating its data.
  absl::Status Upload(v1::Chunk chunk) {
    return remote_views_.With(kView, true, [&](Chunks& chunks) -> absl::Status {
      if (chunk.checksum().empty() && !chunk.data().empty() && chunk.index() < chunks.count())
        MakeSound(chunks, chunk);
      HETD_RETURN_IF_ERROR(chunks.Write(chunk));
      for (uint64_t i = 0; i < chunk.data().size(); ++i) {
        const uint64_t place = PlaceOf(chunk.index() * Chunks::kBytes + i, pages_.spec, tile_);
        expected_.at(pages_.offset + place) = chunk.data()[i];
      }
      Require(chunks.Checksum(chunk.index()) == chunk.checksum(), "it reads as it was written");
      return absl::OkStatus();
    });
  }

  void CheckPages() const { Require(Segment() == expected_, "only the chunks' bytes changed"); }

 private:
  static void MakeSound(Chunks& chunks, v1::Chunk& chunk) {
    v1::Chunk held;
    chunks.ReadIfChanged(chunk.index(), {}, held);
    std::string& data = *chunk.mutable_data();
    while (data.size() < held.data().size()) data += data;
    data.resize(held.data().size());
    v1::BufferSpec spec;
    spec.set_type(v1::ELEMENT_TYPE_F32);
    spec.set_stride(data.size() / sizeof(float));
    v1::Tile all;
    all.set_rows(spec.stride());
    all.set_cols(1);
    chunk.set_checksum(Chunks(reinterpret_cast<std::byte*>(data.data()), spec, all).Checksum(0));
  }

  // With the buffers before this one, and the start of the next.
  std::string Segment() const { return ReadAt(pages_.segment.get(), 0, pages_.end + 64).value(); }

  daemon::Accounts accounts_{{}, {4 << 20}};
  std::atomic<uint64_t> last_id_ = 0;
  daemon::JobAccount account_{accounts_.Of(1)};
  daemon::JobMemory memory_{account_, last_id_};
  daemon::RemoteViews remote_views_{memory_};
  daemon::JobMemory::Pages pages_;
  v1::Tile tile_;
  std::string expected_;
};

}  // namespace
}  // namespace hetd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer silence;
  hetd::CodedInputStream input(data, static_cast<int>(size));
  hetd::v1::CreateBuffers create;
  hetd::v1::OpenView view;
  hetd::Transfers transfers;
  if (!hetd::ParseDelimitedFromCodedStream(&create, &input, nullptr) ||
      !hetd::ParseDelimitedFromCodedStream(&view, &input, nullptr) ||
      !transfers.Open(create, view).ok()) {
    return 0;
  }
  for (hetd::v1::Chunk chunk; hetd::ParseDelimitedFromCodedStream(&chunk, &input, nullptr);
       chunk.Clear()) {
    hetd::test::CheckClientRefusal(transfers.Upload(chunk), size);
  }
  transfers.CheckPages();
  return 0;
}
