#include "kernels/dense/portable/workspace.h"

#include <utility>

#include "base/status_macros.h"

namespace hetd::dense::portable {
namespace {

constexpr scheduler::Extent kWord = {sizeof(int32_t), 1};

scheduler::HostRegion RegionOf(int32_t& word) {
  return {reinterpret_cast<std::byte*>(&word), sizeof word};
}

scheduler::DeviceRegion RegionOf(const PlacedTile& fault) {
  return {fault.memory, 0, sizeof(int32_t)};
}

}  // namespace

Workspace::~Workspace() { Finish().IgnoreError(); }

absl::StatusOr<PlacedTile> Workspace::NewTile(scheduler::ElementType type, int64_t rows,
                                              int64_t cols) {
  HETD_ASSIGN_OR_RETURN(auto memory, device_.Allocate(rows * cols * SizeOf(type)));
  return PlacedTile{.type = type,
                    .rows = rows,
                    .cols = cols,
                    .stride = rows,
                    .memory = allocations_.emplace_back(std::move(memory)).get()};
}

absl::StatusOr<PlacedTile> Workspace::NewFault() {
  HETD_ASSIGN_OR_RETURN(const PlacedTile fault, NewTile(scheduler::ElementType::kI32, 1, 1));
  word_ = 0;
  HETD_RETURN_IF_ERROR(queue_.Upload(RegionOf(word_), RegionOf(fault), kWord));
  return fault;
}

absl::StatusOr<int32_t> Workspace::ReadFault(const PlacedTile& fault) {
  HETD_RETURN_IF_ERROR(queue_.Download(RegionOf(fault), RegionOf(word_), kWord));
  HETD_RETURN_IF_ERROR(queue_.Finish());
  return word_;
}

absl::Status Workspace::Finish() {
  if (allocations_.empty()) return absl::OkStatus();
  absl::Status status = queue_.Finish();
  allocations_.clear();
  return status;
}

}  // namespace hetd::dense::portable
