#include "client/sdk/graph_encoder.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <tuple>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"

namespace hetd::internal {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedOutputStream;

// Small enough that one batch crosses the daemon while the next is being sent.
constexpr size_t kBatchBytes = 256 << 10;
constexpr size_t kLongestVarint = 10;

std::atomic<uint64_t> last_identity = 0;

}  // namespace

GraphEncoder::Identity::Identity() : number(++last_identity) {}

template <typename... Numbers>
void GraphEncoder::Put(Numbers... numbers) {
  std::array<uint8_t, kLongestVarint * sizeof...(numbers)> bytes;
  uint8_t* end = bytes.data();
  ((end = CodedOutputStream::WriteVarint64ToArray(static_cast<uint64_t>(numbers), end)), ...);
  batch().mutable_code()->append(reinterpret_cast<const char*>(bytes.data()), end - bytes.data());
}

void GraphEncoder::PutName(const std::string& name) {
  const auto [entry, is_new] = names_.try_emplace(name, names_.size());
  if (is_new) {
    batch().add_names(name);
    bytes_ += name.size();
  }
  Put(entry->second);
}

void GraphEncoder::PutModule(const std::shared_ptr<const Module>& module) {
  modules_.try_emplace(module->id(), module);
  PutName(module->id());
}

void GraphEncoder::PutArgument(const Argument& argument) {
  if (const auto* value = std::get_if<Scalar>(&argument.value())) {
    Put(wire::ArgumentTag::kValue);
    PutScalar(*value);
  } else if (const auto* array = std::get_if<Tile>(&argument.value())) {
    Put(wire::ArgumentTag::kArray);
    PutTile(*array);
  } else {
    const auto& tiled = std::get<ByTile>(argument.value());
    Put(wire::ArgumentTag::kByTile);
    PutTile(tiled.array);
    Put(WireFormatLite::ZigZagEncode64(tiled.elements), WireFormatLite::ZigZagEncode64(tiled.halo));
  }
}

void GraphEncoder::PutTile(const Tile& tile) {
  const Tile::Region& region = tile.region();
  Put(tile.buffer_id(), region.row, region.col, region.rows, region.cols,
      (tile.transposed() ? wire::kTransposed : 0) | (tile.conjugated() ? wire::kConjugated : 0));
}

void GraphEncoder::PutScalar(const Scalar& scalar) {
  const auto put_double = [&](double number) {
    std::array<uint8_t, sizeof(double)> bytes{};
    std::ignore = CodedOutputStream::WriteLittleEndian64ToArray(std::bit_cast<uint64_t>(number),
                                                                bytes.data());
    batch().mutable_code()->append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  if (const auto* real = std::get_if<double>(&scalar.value())) {
    Put(wire::ScalarTag::kReal);
    put_double(*real);
  } else if (const auto* complex = std::get_if<std::complex<double>>(&scalar.value())) {
    Put(wire::ScalarTag::kComplex);
    put_double(complex->real());
    put_double(complex->imag());
  } else if (const auto* integer = std::get_if<int64_t>(&scalar.value())) {
    Put(wire::ScalarTag::kInteger, WireFormatLite::ZigZagEncode64(*integer));
  } else {
    Put(wire::ScalarTag::kParameter);
    PutName(std::get<Parameter>(scalar.value()).name);
  }
}

// An edge to a step that does not exist yet is left for the executor to refuse.
void GraphEncoder::MarkAwaited(uint64_t step) {
  if (step >= steps_ || !awaited_.insert(step).second) return;
  const auto holder = std::ranges::upper_bound(first_steps_, step) - first_steps_.begin() - 1;
  body_.mutable_batches(static_cast<int>(holder))->add_awaited(step);
}

StepId GraphEncoder::Begin(wire::StepTag tag, const StepOptions& options) {
  if (first_steps_.empty() || bytes_ + batch().code().size() >= kBatchBytes) {
    if (!first_steps_.empty()) batch().mutable_code()->shrink_to_fit();
    body_.add_batches();
    first_steps_.push_back(steps_);
    names_.clear();
    bytes_ = 0;
  }
  if (!options.on.empty()) Put(wire::StepTag::kPinned, options.on.size());
  for (const std::string& name : options.on) PutName(wire::AsUtf8(name));
  Put(tag, WireFormatLite::ZigZagEncode64(options.priority), options.after.size());
  for (const StepId earlier : options.after) {
    MarkAwaited(earlier.number);
    Put(earlier.number);
  }
  return {steps_++};
}

StepId GraphEncoder::AddCall(const Task& task, const StepOptions& options) {
  const StepId id = Begin(task.library ? wire::StepTag::kFunction : wire::StepTag::kCall, options);
  if (task.library) PutModule(task.library);
  PutName(task.kernel);
  Put(task.operands.size());
  for (const Operand& operand : task.operands) {
    Put(operand.access ? static_cast<v1::Access>(*operand.access) : v1::ACCESS_UNSPECIFIED);
    PutTile(operand.tile);
  }
  Put(task.scalars.size());
  for (const Scalar& scalar : task.scalars) PutScalar(scalar);
  return id;
}

StepId GraphEncoder::AddLoop(const Loop& loop, const StepOptions& options) {
  const StepId id = Begin(wire::StepTag::kLoop, options);
  PutModule(loop.kernel.source.module_);
  PutName(loop.kernel.name);
  Put(loop.range.extents.size());
  for (const Scalar& extent : loop.range.extents) PutScalar(extent);
  Put(loop.arguments.size());
  for (const Argument& argument : loop.arguments) PutArgument(argument);
  if (const auto* tile = std::get_if<Tile>(&loop.result)) {
    Put(wire::OutcomeTag::kTile, loop.reduction);
    PutTile(*tile);
  } else if (const auto* name = std::get_if<std::string>(&loop.result)) {
    Put(wire::OutcomeTag::kResult, loop.reduction);
    PutName(*name);
  } else {
    Put(wire::OutcomeTag::kNothing);
  }
  return id;
}

StepId GraphEncoder::AddRepeat(GraphEncoder body, uint64_t times, const std::optional<Until>& until,
                               const StepOptions& options) {
  const StepId id = Begin(wire::StepTag::kRepeat, options);
  Put(batch().bodies_size(), times);
  bytes_ += body.body_.ByteSizeLong();
  *batch().add_bodies() = std::move(body.body_);
  modules_.merge(body.modules_);
  if (!until) {
    Put(wire::UntilTag::kNever);
    return id;
  }
  Put(until->comparison == Until::Comparison::kBelow ? wire::UntilTag::kBelow
                                                     : wire::UntilTag::kAbove);
  PutTile(until->tile);
  PutScalar(until->threshold);
  return id;
}

StepId GraphEncoder::AddResult(const std::string& name, const Tile& tile,
                               const StepOptions& options) {
  const StepId id = Begin(wire::StepTag::kResult, options);
  PutName(name);
  PutTile(tile);
  return id;
}

}  // namespace hetd::internal
