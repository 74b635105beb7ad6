#include "server/executor/kept_graphs.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace hetd::executor {
namespace {

// About 16 MB.
constexpr int64_t kMaxDecodedSteps = 32'768;

}  // namespace

std::shared_ptr<KeptGraph> KeptGraphs::Add(uint64_t id, const Submission& submission) {
  std::shared_ptr<KeptGraph>& slot = slots_[id % slots_.size()];
  if (slot != nullptr) {
    SetProgram(*slot, nullptr);
    bytes_ -= std::exchange(slot, nullptr)->bytes;
  }
  const size_t bytes = submission.graph->ByteSizeLong() + submission.options.ByteSizeLong();
  if (bytes_ + bytes > wire::kMaxKeptGraphBytes) return nullptr;
  bytes_ += bytes;
  return slot = std::make_shared<KeptGraph>(submission, id, bytes);
}

absl::StatusOr<const std::shared_ptr<KeptGraph>*> KeptGraphs::Find(uint64_t id) const {
  const std::shared_ptr<KeptGraph>& slot = slots_[id % slots_.size()];
  if (slot != nullptr && slot->id == id) return &slot;
  return absl::NotFoundError(absl::StrCat("no graph is kept as ", id));
}

int64_t KeptGraphs::room_for_steps() const { return kMaxDecodedSteps - steps_; }

void KeptGraphs::SetProgram(KeptGraph& graph, std::shared_ptr<Program> program) {
  if (graph.program != nullptr) {
    steps_ -= graph.program->decoded_steps();
    for (const auto& [id, buffer] : graph.program->buffers()) {
      if (--namings_[id] == 0) namings_.erase(id);
    }
  }
  graph.program = std::move(program);
  graph.shortcut = nullptr;
  graph.lacks_shortcut = graph.has_pattern = false;
  if (graph.program == nullptr) return;
  steps_ += graph.program->decoded_steps();
  for (const auto& [id, buffer] : graph.program->buffers()) ++namings_[id];
}

void KeptGraphs::NoteFreed(uint64_t buffer) {
  if (!namings_.contains(buffer)) return;
  for (const std::shared_ptr<KeptGraph>& graph : slots_) {
    if (graph != nullptr && graph->program != nullptr && graph->program->buffers().contains(buffer))
      SetProgram(*graph, nullptr);
  }
}

}  // namespace hetd::executor
