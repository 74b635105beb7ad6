// The buffers of one call. They are asked for together, since on a small problem the round trips
// take longer than the work.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/status_macros.h"
#include "hetd/job.h"

namespace hetd::internal {

class BufferBatch {
 public:
  // Create will set `target`: a Buffer, or a Tile that is valid for as long as this object lasts.
  template <typename Target>
  void Add(BufferSpec spec, std::optional<Target>& target) {
    specs_.push_back(std::move(spec));
    uses_.emplace_back([&target](const Buffer& made) {
      target.emplace(made);
      return absl::OkStatus();
    });
  }

  void AddScratch(BufferSpec spec, std::optional<Tile>& tile) {
    spec.options.scratch = true;
    Add(std::move(spec), tile);
  }

  // Create will copy the parts into it in turn, as one column or in columns of `rows`. If they are
  // all empty, there is no buffer.
  template <typename T, typename Target>
  void AddCopy(const char* name, std::vector<absl::Span<const T>> parts,
               std::optional<Target>& target, std::optional<int64_t> rows = {}) {
    int64_t size = 0;
    for (const absl::Span<const T> part : parts) size += std::ssize(part);
    if (size == 0) return;
    specs_.push_back(
        {ElementTypeOf<T>(), rows.value_or(size), rows ? size / *rows : 1, {.name = name}});
    uses_.emplace_back([&target, parts = std::move(parts)](const Buffer& made) -> absl::Status {
      target.emplace(made);
      HETD_ASSIGN_OR_RETURN(const View<T> view, made.Overwrite<T>());
      for (T* to = view.data(); const absl::Span<const T> part : parts)
        to = std::ranges::copy(part, to).out;
      return absl::OkStatus();
    });
  }

  absl::Status Create(const Job& job) {
    HETD_ASSIGN_OR_RETURN(buffers_, job.CreateBuffers(specs_));
    for (size_t i = 0; i < buffers_.size(); ++i) HETD_RETURN_IF_ERROR(uses_[i](buffers_[i]));
    return absl::OkStatus();
  }

 private:
  std::vector<BufferSpec> specs_;
  std::vector<std::function<absl::Status(const Buffer&)>> uses_;
  std::vector<Buffer> buffers_;
};

}  // namespace hetd::internal
