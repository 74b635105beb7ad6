#include "client/sdk/graph_key.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <utility>
#include <variant>

#include "absl/strings/str_format.h"

namespace hetd::internal {
namespace {

// A graph up to this size is known by its contents, and a larger one by the object that holds it.
constexpr size_t kLongestCode = 2048;
// Parameters' names then sort as their numbers do.
constexpr size_t kMaxValues = 1000;

bool IsReal(const Scalar& scalar) { return std::holds_alternative<double>(scalar.value()); }
bool IsNumber(const Scalar& scalar) {
  return IsReal(scalar) || std::holds_alternative<int64_t>(scalar.value());
}

Parameter MoveToOptions(const Scalar& number, RunOptions& options) {
  Parameter parameter{absl::StrFormat("%03d", options.parameters.size())};
  options.parameters.emplace(parameter.name, number);
  return parameter;
}

}  // namespace

inline void GraphKey::PutBytes(const void* bytes, size_t size) {
  if (size_ + size > bytes_.size()) bytes_.resize(2 * (size_ + size));
  std::memcpy(bytes_.data() + size_, bytes, size);
  size_ += size;
}

void GraphKey::PutText(const std::string& text) {
  Put(text.size());
  PutBytes(text.data(), text.size());
}

void GraphKey::PutTile(const Tile& tile) {
  Put(tile.buffer_id(), tile.region(), tile.transposed(), tile.conjugated());
}

bool GraphKey::PutScalar(const Scalar& scalar) {
  Put(static_cast<uint8_t>(scalar.value().index()));
  return std::visit(
      [this]<typename T>(const T& value) {
        if constexpr (!std::is_same_v<T, Parameter>) Put(value);
        return !std::is_same_v<T, Parameter>;
      },
      scalar.value());
}

bool GraphKey::PutValue(const Scalar& scalar) {
  Put('v');
  if (const auto* real = std::get_if<double>(&scalar.value())) {
    values_.push_back({lane::Number::kReal, std::bit_cast<uint64_t>(*real)});
  } else if (const auto* integer = std::get_if<int64_t>(&scalar.value())) {
    values_.push_back({lane::Number::kInteger, std::bit_cast<uint64_t>(*integer)});
  } else {
    return false;
  }
  return true;
}

void GraphKey::Begin(char kind, const RunOptions& options) {
  size_ = 0;
  values_.clear();
  Put(kind, options.record_dot, options.explain, options.timeout, options.on.size());
  for (const std::string& name : options.on) PutText(name);
  PutText(options.policy);
}

bool GraphKey::Set(const GraphEncoder& graph, const RunOptions& options) {
  Begin('g', options);
  Put(options.parameters.size());
  for (const auto& [name, value] : options.parameters) {
    PutText(name);
    if (!PutValue(value)) return false;
  }
  const v1::Body& body = graph.body();
  const bool is_small = body.batches_size() == 1 && body.batches(0).bodies().empty() &&
                        body.batches(0).code().size() <= kLongestCode;
  Put(is_small);
  if (!is_small) {
    Put(graph.identity(), graph.steps());
    return true;
  }
  const v1::TaskBatch& batch = body.batches(0);
  PutText(batch.code());
  Put(batch.names_size());
  for (const std::string& name : batch.names()) PutText(name);
  for (const uint64_t step : batch.awaited()) Put(step);
  return true;
}

bool GraphKey::Set(const Loop& loop, const RunOptions& options) {
  if (!options.parameters.empty() || loop.arguments.size() > kMaxValues) return false;
  Begin('l', options);
  PutText(GraphEncoder::ModuleOf(loop).id());
  PutText(loop.kernel.name);
  Put(loop.reduction, static_cast<uint8_t>(loop.result.index()), loop.range.extents.size());
  if (const auto* tile = std::get_if<Tile>(&loop.result)) PutTile(*tile);
  if (const auto* name = std::get_if<std::string>(&loop.result)) PutText(*name);
  for (const Scalar& extent : loop.range.extents) {
    if (!PutScalar(extent)) return false;
  }
  for (const Argument& argument : loop.arguments) {
    Put(static_cast<uint8_t>(argument.value().index()));
    if (const auto* array = std::get_if<Tile>(&argument.value())) {
      PutTile(*array);
    } else if (const auto* tiled = std::get_if<ByTile>(&argument.value())) {
      PutTile(tiled->array);
      Put(tiled->halo, tiled->elements);
    } else if (!PutValue(std::get<Scalar>(argument.value()))) {
      return false;
    }
  }
  return true;
}

bool GraphKey::Set(const Task& task, const RunOptions& options) {
  if (!options.parameters.empty() || task.scalars.size() > kMaxValues) return false;
  Begin(task.library ? 'f' : 't', options);
  if (task.library) PutText(task.library->id());
  PutText(task.kernel);
  Put(task.operands.size());
  for (const Operand& operand : task.operands) {
    Put(operand.access.value_or(Access{}));
    PutTile(operand.tile);
  }
  return std::ranges::all_of(task.scalars, [this](const Scalar& scalar) {
    return IsReal(scalar) ? PutValue(scalar) : PutScalar(scalar);
  });
}

Loop GraphKey::WithParameters(Loop loop, RunOptions& options) {
  for (Argument& argument : loop.arguments) {
    const auto* const scalar = std::get_if<Scalar>(&argument.value());
    if (scalar != nullptr && IsNumber(*scalar)) argument = MoveToOptions(*scalar, options);
  }
  return loop;
}

Task GraphKey::WithParameters(Task task, RunOptions& options) {
  for (Scalar& scalar : task.scalars) {
    if (IsReal(scalar)) scalar = MoveToOptions(scalar, options);
  }
  return task;
}

}  // namespace hetd::internal
