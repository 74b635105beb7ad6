#include "scheduler/graph/dot_recorder.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "scheduler/operation/kernel.h"

namespace hetd::scheduler {
namespace {

// Buffers have names that users chose. Graphviz reads escapes and HTML entities in a label.
std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

}  // namespace

void DotRecorder::AddTask(uint64_t serial, const Call& call) {
  const auto node = static_cast<int64_t>(nodes_.size());
  nodes_.emplace(serial, node);
  predecessors_.clear();
  if (call.kernel == nullptr) {
    absl::StrAppend(&text_, "  t", node, " [shape=point];\n");
    return;
  }
  absl::StrAppend(&text_, "  t", node, " [label=\"", Escaped(call.kernel->name));
  for (const Operand& operand : call.operands) {
    if (Writes(operand.access)) absl::StrAppend(&text_, "\\n", Escaped(operand.tile.ToString()));
  }
  text_ += "\"];\n";
}

void DotRecorder::AddEdge(uint64_t from_serial) {
  const auto from = nodes_.find(from_serial);
  if (from == nodes_.end() || full() || !predecessors_.insert(from->second).second) return;
  absl::StrAppend(&text_, "  t", from->second, " -> t", nodes_.size() - 1, ";\n");
}

std::string DotRecorder::Text() const {
  return absl::StrCat(
      "digraph hetd {\n  node [shape=box];\n", text_,
      full() ? absl::StrCat("  label=\"cut short after ", nodes_.size(), " tasks\";\n") : "",
      "}\n");
}

}  // namespace hetd::scheduler
