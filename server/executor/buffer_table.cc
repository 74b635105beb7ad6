#include "server/executor/buffer_table.h"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "server/messages/buffer_shape.h"

namespace hetd::executor {
namespace {

absl::Status NoSuchBuffer(uint64_t id) {
  return absl::NotFoundError(
      absl::StrCat("this job has no buffer ", id, ": it was freed, or is another job's"));
}

}  // namespace

absl::StatusOr<scheduler::Tile> ClientBuffer::Cut(uint64_t row, uint64_t col, uint64_t rows,
                                                  uint64_t cols) const {
  const scheduler::Tile whole{buffer.get(), buffer->bounds(), row_major};
  const auto fits = [](uint64_t first, uint64_t count, uint64_t size) {
    return count > 0 && count <= size && first <= size - count;
  };
  // Negative numbers arrive as huge ones, and read better as they were written.
  const auto given = [](uint64_t number) { return static_cast<int64_t>(number); };
  if (fits(row, rows, whole.rows()) && fits(col, cols, whole.cols())) {
    return whole.Block(given(row), given(col), given(rows), given(cols));
  }
  return absl::OutOfRangeError(absl::StrCat(
      "a tile of ", given(rows), " x ", given(cols), " at (", given(row), ", ", given(col), ") ",
      rows == 0 || cols == 0 ? "is empty, in " : "does not lie within ", buffer->name(),
      ", which is ", whole.rows(), " x ", whole.cols()));
}

absl::Status BufferTable::AddSegment(const internal::Segment& segment, const Descriptor& memory) {
  const auto protection =
      segment.read_only() ? Mapping::Protection::kReadOnly : Mapping::Protection::kReadWrite;
  HETD_ASSIGN_OR_RETURN(Mapping mapping,
                        Mapping::Shared(memory.get(), segment.bytes(), protection));
  mapping.Prefault(protection);  // Or the first run would take a fault on every page.
  segments_[segment.id()] = {std::make_shared<Mapping>(std::move(mapping)), segment.read_only()};
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<std::byte>> BufferTable::Storage(
    const internal::AddBuffers& request, const v1::Placement& placement) const {
  // A named buffer counts against its owner.
  const bool is_own = request.spec().scratch() || !segments_.at(placement.segment()).is_read_only;
  const int64_t bytes = is_own ? static_cast<int64_t>(request.bytes()) : 0;
  lease_.CountMemory(bytes);
  const auto report = [outbox = &outbox_, lease = &lease_, bytes, id = placement.buffer()] {
    lease->CountMemory(-bytes);
    internal::FromExecutor message;
    message.set_released_buffer(id);
    outbox->Send(message);
  };
  if (request.spec().scratch() && request.bytes() >= Mapping::kHugePage) {
    HETD_ASSIGN_OR_RETURN(Mapping zeros, Mapping::Private(request.bytes()));
    const auto mapping = std::make_shared<Mapping>(std::move(zeros));
    return std::shared_ptr<std::byte>(mapping->data(), [report, mapping](std::byte*) {
      *mapping = {};
      report();
    });
  }
  if (request.spec().scratch()) {
    auto* zeros = static_cast<std::byte*>(std::calloc(request.bytes(), 1));
    if (zeros == nullptr) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "cannot allocate scratch of ", ByteCount(static_cast<double>(request.bytes()))));
    }
    return std::shared_ptr<std::byte>(zeros, [report](std::byte* data) {
      std::free(data);
      report();
    });
  }
  std::shared_ptr<Mapping> segment = segments_.at(placement.segment()).mapping;
  const size_t to_zero = request.reused() ? request.bytes() : 0;
  return std::shared_ptr<std::byte>(segment->data() + placement.offset(),
                                    [report, to_zero, segment](std::byte* data) mutable {
                                      std::memset(data, 0, to_zero);
                                      segment.reset();  // The daemon may be about to seal it.
                                      report();
                                    });
}

absl::Status BufferTable::Add(const internal::AddBuffers& request) {
  const v1::BufferSpec& spec = request.spec();
  const scheduler::Buffer::Shape shape = messages::ShapeOf(spec);

  for (const v1::Placement& placement : request.buffers().placements()) {
    HETD_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> storage, Storage(request, placement));
    std::string name =
        spec.name().empty() ? absl::StrCat("buffer ", placement.buffer()) : spec.name();
    using Kind = scheduler::Buffer::Kind;
    const Kind kind = spec.scratch()                                   ? Kind::kScratch
                      : segments_.at(placement.segment()).is_read_only ? Kind::kReadOnly
                                                                       : Kind::kShared;
    buffers_[placement.buffer()] = {
        scheduler::Buffer::Over(std::move(name), shape, std::move(storage), kind), spec.row_major(),
        std::make_shared<Settlement>(lane_ != nullptr ? &lane_->MarkOf(placement.buffer())
                                                      : nullptr)};
  }
  return absl::OkStatus();
}

absl::StatusOr<ClientBuffer> BufferTable::Take(uint64_t id) {
  auto entry = buffers_.extract(id);
  if (entry.empty()) return NoSuchBuffer(id);
  return std::move(entry.mapped());
}

std::vector<scheduler::Buffer*> BufferTable::All() const {
  std::vector<scheduler::Buffer*> all;
  all.reserve(buffers_.size());
  for (const auto& [id, entry] : buffers_) all.push_back(entry.buffer.get());
  return all;
}

absl::StatusOr<const ClientBuffer*> BufferTable::Find(uint64_t id) const {
  const auto entry = buffers_.find(id);
  if (entry == buffers_.end()) return NoSuchBuffer(id);
  return &entry->second;
}

}  // namespace hetd::executor
