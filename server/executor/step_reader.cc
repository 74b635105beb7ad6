#include "server/executor/step_reader.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "google/protobuf/wire_format_lite.h"
#include "scheduler/operation/kernel.h"
#include "server/messages/model.h"

namespace hetd::executor {
namespace {

using scheduler::Access;
using scheduler::Scalar;

constexpr uint64_t kMaxArguments = 256;
constexpr uint64_t kMaxEdges = 1 << 20;

// A client's priority outweighs those that an algorithm gives its own tasks.
constexpr int64_t kPriorityUnit = 1 << 16;

constexpr auto kUnstated = static_cast<Access>(v1::ACCESS_UNSPECIFIED);
static_assert(static_cast<int>(Access::kRead) == v1::ACCESS_READ &&
              static_cast<int>(Access::kWrite) == v1::ACCESS_WRITE &&
              static_cast<int>(Access::kReadWrite) == v1::ACCESS_READ_WRITE);

// Binds the call, and then holds it to the accesses that the client stated.
absl::Status BindAsStated(scheduler::Call& call) {
  absl::InlinedVector<Access, 4> stated;
  for (const scheduler::Operand& operand : call.operands) {
    if (operand.access == kUnstated && call.kernel->takes_any_tiles) {
      return absl::InvalidArgumentError("each of its tiles needs an access");
    }
    stated.push_back(operand.access);
  }
  if (absl::Status status = Bind(call); !status.ok() || call.kernel->takes_any_tiles) return status;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Access needed = call.operands[i].access;
    if (stated[i] == kUnstated || stated[i] == needed || stated[i] == Access::kReadWrite) continue;
    return absl::InvalidArgumentError(absl::StrCat(call.kernel->tiles[i].name, " is given as ",
                                                   stated[i] == Access::kRead
                                                       ? "read-only, and it is written"
                                                       : "write-only, and it is read"));
  }
  return absl::OkStatus();
}

}  // namespace

bool Parameter::Allows(const Scalar& other) const {
  switch (need) {
    case Need::kAnyNumber:
      return true;
    case Need::kAnyLong:
      return other.is_integer();
    case Need::kAnyInt:
      return other.is_integer() && std::in_range<int32_t>(other.integer());
    case Need::kThisValue:
      break;
  }
  if (other.is_integer() || value.is_integer())
    return other.is_integer() == value.is_integer() && other.integer() == value.integer();
  return std::bit_cast<uint64_t>(other.real()) == std::bit_cast<uint64_t>(value.real());
}

Step Step::Copy() const {
  return {tag,       after,  {call.kernel, call.operands, call.scalars, call.order},
          variables, result, scratch,
          body,      times,  until,
          threshold};
}

StepReader::StepReader(const v1::TaskBatch& batch, Scope& scope)
    : batch_(batch),
      scope_(scope),
      code_(reinterpret_cast<const uint8_t*>(batch.code().data()),
            static_cast<int>(batch.code().size())) {}

void StepReader::Fail(absl::Status status) {
  if (status_.ok()) status_ = std::move(status);
}

void StepReader::FailMalformed() { Fail(absl::InvalidArgumentError("its code is malformed")); }

// A task has some thirty numbers, and most take one byte.
[[gnu::always_inline]] inline uint64_t StepReader::Number() {
  uint64_t number = 0;
  if (code_.ReadVarint64(&number)) [[likely]] {
    return number;
  }
  FailMalformed();
  return 0;
}

int64_t StepReader::SignedNumber() {
  return google::protobuf::internal::WireFormatLite::ZigZagDecode64(Number());
}

uint64_t StepReader::Count(uint64_t most, const char* what) {
  const uint64_t count = Number();
  if (count <= most) return count;
  Fail(absl::InvalidArgumentError(
      absl::StrCat("it has ", count, " ", what, ", and the most is ", most)));
  return 0;
}

const std::string& StepReader::Name() {
  const uint64_t index = Number();
  if (std::cmp_less(index, batch_.names_size())) return batch_.names(static_cast<int>(index));
  FailMalformed();
  return batch_.code();
}

double StepReader::Double() {
  uint64_t bits = 0;
  if (!code_.ReadLittleEndian64(&bits)) FailMalformed();
  return std::bit_cast<double>(bits);
}

// Only while the graph is being accepted: afterwards, other threads read the needs.
void StepReader::Require(Parameter& parameter, Parameter::Need need) const {
  if (scope_.table != nullptr) parameter.need = std::max(parameter.need, need);
}

Scalar StepReader::ReadScalar(Parameter** source) {
  switch (Number()) {
    case static_cast<uint64_t>(wire::ScalarTag::kReal):
      return Scalar::Real(Double());
    case static_cast<uint64_t>(wire::ScalarTag::kComplex): {
      const double real = Double();
      return Scalar::Complex(real, Double());
    }
    case static_cast<uint64_t>(wire::ScalarTag::kInteger):
      return Scalar::Integer(SignedNumber());
    case static_cast<uint64_t>(wire::ScalarTag::kParameter): {
      const std::string& name = Name();
      const auto parameter = scope_.parameters.find(name);
      if (parameter != scope_.parameters.end()) {
        if (source != nullptr) {
          *source = &parameter->second;
        } else {
          Require(parameter->second, Parameter::Need::kThisValue);
        }
        return parameter->second.value;
      }
      Fail(absl::InvalidArgumentError(
          absl::StrCat("parameter ", wire::Quoted(name), " was given no value")));
      break;
    }
    default:
      break;
  }
  FailMalformed();
  return Scalar::Integer(0);
}

const ClientBuffer* StepReader::FindBuffer(uint64_t id) {
  if (const auto known = scope_.buffers.find(id); known != scope_.buffers.end()) {
    return &known->second;
  }
  const auto found = scope_.table->Find(id);
  if (!found.ok()) {
    Fail(found.status());
    return nullptr;
  }
  const scheduler::Buffer& buffer = *(*found)->buffer;
  scope_.has_empty_handle |= buffer.kind() == scheduler::Buffer::Kind::kScratch &&
                             buffer.type() == scheduler::ElementType::kI64 &&
                             buffer.bounds().size() == 1 && buffer.prepared() == nullptr;
  return &(scope_.buffers[id] = **found);
}

scheduler::Tile StepReader::ReadTile(bool is_optional) {
  const uint64_t id = Number();
  const uint64_t row = Number();
  const uint64_t col = Number();
  const uint64_t rows = Number();
  const uint64_t cols = Number();
  const uint64_t form = Number();
  if (form > (wire::kTransposed | wire::kConjugated)) FailMalformed();
  if (is_optional && id == 0) return {};
  const ClientBuffer* buffer = status_.ok() ? FindBuffer(id) : nullptr;
  if (buffer == nullptr) return {};
  const auto tile = buffer->Cut(row, col, rows, cols);
  if (!tile.ok()) {
    Fail(tile.status());
    return {};
  }
  const scheduler::Tile turned = (form & wire::kTransposed) != 0 ? tile->Transposed() : *tile;
  return (form & wire::kConjugated) != 0 ? turned.Conjugated() : turned;
}

scheduler::DeviceSet StepReader::ReadDevices() {
  scheduler::DeviceSet devices = 0;
  for (uint64_t left = Count(kMaxArguments, "devices"); left > 0; --left) {
    const std::string& name = Name();
    if (!status_.ok()) break;
    const auto named = messages::DevicesNamed(*scope_.inventory, name);
    Fail(named.status());
    devices |= named.value_or(0);
  }
  if ((devices & scope_.devices) == 0) {
    Fail(absl::InvalidArgumentError("it is pinned to no device that the run may use"));
  }
  return devices;
}

void StepReader::ReadCall(scheduler::Call& call) {
  const std::string& name = Name();
  if (std::exchange(last_name_, &name) != &name) last_kernel_ = scope_.catalog->Find(name);
  call.kernel = last_kernel_;
  if (call.kernel == nullptr) {
    Fail(absl::InvalidArgumentError(absl::StrCat("there is no kernel ", wire::Quoted(name),
                                                 "; there are ", scope_.catalog->Names())));
    return;
  }
  ReadArguments(call);
}

void StepReader::ReadFunction(scheduler::Call& call) {
  const std::string& module = Name();
  const std::string& name = Name();
  if (!status_.ok()) return;
  const auto function = scope_.modules->FindFunction(module, name);
  if (!function.ok()) {
    Fail(function.status());
    return;
  }
  call.kernel = *function;
  ReadArguments(call);
}

void StepReader::ReadArguments(scheduler::Call& call) {
  const auto& declared = call.kernel->tiles;
  for (uint64_t left = Count(kMaxArguments, "tiles"); left > 0 && status_.ok(); --left) {
    const uint64_t access = Number();
    if (access > v1::ACCESS_READ_WRITE) FailMalformed();
    const size_t place = call.operands.size();
    const bool is_optional = place < declared.size() && declared[place].is_optional;
    call.operands.push_back({ReadTile(is_optional), static_cast<Access>(access)});
  }
  for (uint64_t left = Count(kMaxArguments, "scalars"); left > 0 && status_.ok(); --left) {
    call.scalars.push_back(ReadScalar());
  }
  if (!status_.ok()) return;
  // A handle may have been given an object that does not fit since the graph was accepted. The
  // algorithm then fails when its turn comes, and the steps after it must still be read.
  const absl::Status bound = BindAsStated(call);
  if (scope_.table != nullptr) status_ = bound;
}

void StepReader::ReadLoop(Step& step) {
  const std::string& module = Name();
  const std::string& name = Name();
  if (!status_.ok()) return;
  const auto kernel = scope_.modules->FindKernel(module, name);
  if (!kernel.ok()) {
    Fail(kernel.status());
    return;
  }
  step.call.kernel = (*kernel)->loop();

  user::Loop loop;
  for (uint64_t left = Count(jit::kMaxDimensions, "extents"); left > 0; --left) {
    const Scalar extent = ReadScalar();
    if (!extent.is_integer()) Fail(absl::InvalidArgumentError("its range must be whole numbers"));
    loop.range.push_back(extent.integer());
  }
  for (uint64_t left = Count(kMaxArguments, "arguments"); left > 0 && status_.ok(); --left) {
    Parameter* source = nullptr;
    loop.arguments.push_back(ReadLoopArgument(source));
    if (source != nullptr) NoteArgument(**kernel, loop.arguments.size() - 1, *source, step);
  }
  ReadOutcome((*kernel)->signature(), loop, step);
  if (status_.ok()) status_ = BindLoop(**kernel, loop, step.call);
}

void StepReader::NoteArgument(const user::LoopKernel& kernel, size_t index, Parameter& source,
                              Step& step) {
  using enum Parameter::Need;
  const std::vector<jit::Parameter>& declared = kernel.signature().parameters;
  if (index >= declared.size() || !kernel.TakesAnyValue(index)) {
    Require(source, kThisValue);
    return;
  }
  const scheduler::ElementType type = declared[index].type;
  Require(source, IsReal(type)                           ? kAnyNumber
                  : type == scheduler::ElementType::kI32 ? kAnyInt
                                                         : kAnyLong);
  step.variables.push_back({user::LoopScalars::PlaceOf(index), source.place});
}

user::Argument StepReader::ReadLoopArgument(Parameter*& source) {
  const uint64_t tag = Number();
  if (tag == static_cast<uint64_t>(wire::ArgumentTag::kValue))
    return {.value = ReadScalar(&source)};
  user::Argument argument{.array = ReadTile()};
  if (tag == static_cast<uint64_t>(wire::ArgumentTag::kByTile)) {
    argument.tiling = {SignedNumber(), SignedNumber()};
  } else if (tag != static_cast<uint64_t>(wire::ArgumentTag::kArray)) {
    FailMalformed();
  }
  return argument;
}

void StepReader::ReadOutcome(const jit::Signature& kernel, user::Loop& loop, Step& step) {
  const uint64_t tag = Number();
  if (tag == static_cast<uint64_t>(wire::OutcomeTag::kNothing)) return;
  const uint64_t reduction = Number();
  if (reduction == 0 || reduction > static_cast<uint64_t>(jit::Reduction::kMax) ||
      tag > static_cast<uint64_t>(wire::OutcomeTag::kResult)) {
    FailMalformed();
    return;
  }
  loop.reduction = static_cast<jit::Reduction>(reduction);
  if (tag == static_cast<uint64_t>(wire::OutcomeTag::kTile)) {
    loop.result = ReadTile();
    return;
  }
  step.result = &Name();
  // A sum of ints is returned as a long.
  const scheduler::ElementType type = kernel.result.value_or(scheduler::ElementType::kF64);
  step.scratch = scheduler::Buffer::Scratch(
      "result", IsReal(type) ? type : scheduler::ElementType::kI64, 1, 1);
  loop.result = scheduler::Tile::Of(*step.scratch);
}

void StepReader::ReadScalarTile(scheduler::Call& call) {
  const scheduler::Tile tile = ReadTile();
  if (status_.ok() && tile.rect.size() != 1) {
    Fail(absl::InvalidArgumentError(absl::StrCat(tile.ToString(), " is not a single element")));
  } else if (status_.ok() && IsComplex(tile.type())) {
    Fail(absl::InvalidArgumentError(absl::StrCat(
        tile.ToString(), " is complex, and results and conditions are real; read it by a view")));
  }
  call.operands.push_back({tile, Access::kRead});
}

void StepReader::ReadRepeat(Step& step) {
  const uint64_t body = Number();
  step.times = Number();
  const uint64_t until = Number();
  if (std::cmp_greater_equal(body, batch_.bodies_size()) ||
      until > static_cast<uint64_t>(wire::UntilTag::kAbove)) {
    FailMalformed();
    return;
  }
  step.body = &batch_.bodies(static_cast<int>(body));
  step.until = static_cast<wire::UntilTag>(until);
  if (step.until == wire::UntilTag::kNever) return;
  ReadScalarTile(step.call);
  const Scalar threshold = ReadScalar();
  if (threshold.imag() != 0) Fail(absl::InvalidArgumentError("its threshold must be real"));
  step.threshold = threshold.real();
}

absl::Status StepReader::Read(Step& step) {
  step.after.clear();
  step.variables.clear();
  step.call = {};
  step.result = nullptr;
  uint64_t tag = Number();
  if (tag == static_cast<uint64_t>(wire::StepTag::kPinned)) {
    step.call.order.devices = ReadDevices();
    tag = Number();
  }
  step.tag = static_cast<wire::StepTag>(tag);

  const int64_t priority = SignedNumber();
  if (!std::in_range<int32_t>(priority)) FailMalformed();
  step.call.order.priority = static_cast<int32_t>(priority) * kPriorityUnit;
  for (uint64_t left = Count(kMaxEdges, "explicit edges"); left > 0 && status_.ok(); --left) {
    step.after.push_back(Number());
  }

  if (tag == static_cast<uint64_t>(wire::StepTag::kCall)) {
    ReadCall(step.call);
  } else if (tag == static_cast<uint64_t>(wire::StepTag::kRepeat)) {
    ReadRepeat(step);
  } else if (tag == static_cast<uint64_t>(wire::StepTag::kResult)) {
    step.result = &Name();
    ReadScalarTile(step.call);
  } else if (tag == static_cast<uint64_t>(wire::StepTag::kLoop)) {
    ReadLoop(step);
  } else if (tag == static_cast<uint64_t>(wire::StepTag::kFunction)) {
    ReadFunction(step.call);
  } else {
    FailMalformed();
  }
  return status_;
}

}  // namespace hetd::executor
