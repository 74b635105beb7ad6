// Decodes and checks the packed steps of a task batch. proto/hetd/v1/graph.proto has the grammar.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "google/protobuf/io/coded_stream.h"
#include "hetd/v1/graph.pb.h"
#include "kernels/catalog.h"
#include "proto/wire.h"
#include "scheduler/operation/call.h"
#include "server/executor/buffer_table.h"
#include "server/executor/module_table.h"

namespace hetd::executor {

// A parameter of a graph, and what its steps need of any other value that is to take its place.
struct Parameter {
  enum class Need : uint8_t { kAnyNumber, kAnyLong, kAnyInt, kThisValue };

  bool Allows(const scheduler::Scalar& other) const;

  scheduler::Scalar value;
  size_t place = 0;  // Among the values of a Repeat.
  Need need = Need::kAnyNumber;
};

// What the names and ids in a graph stand for.
struct Scope {
  const kernels::Catalog* catalog = nullptr;
  ModuleTable* modules = nullptr;
  const v1::Inventory* inventory = nullptr;
  scheduler::DeviceSet devices = scheduler::kAllDevices;  // The run's.
  absl::flat_hash_map<std::string, Parameter> parameters;
  // The buffers met so far. They are kept here, since the client may free them while the run lasts.
  absl::flat_hash_map<uint64_t, ClientBuffer> buffers;
  // Where to look for others, or null.
  const BufferTable* table = nullptr;
  // One of them may be a handle that has yet to get its object, which would change the checks.
  bool has_empty_handle = false;
};

struct Step {
  // A scalar of the call that a parameter gives, and that binding did not depend on.
  struct Variable {
    size_t scalar;
    size_t place;  // The parameter's.
  };

  Step Copy() const;
  // For the step's call, or that of one of its pieces.
  void SetVariables(absl::Span<const scheduler::Scalar> values, scheduler::Call& of) const {
    for (const auto [scalar, place] : variables) of.scalars[scalar] = values[place];
  }

  wire::StepTag tag = wire::StepTag::kCall;
  absl::InlinedVector<uint64_t, 2> after;
  // A bound call. For kRepeat and kResult only its priority, and as its operand any tile that is
  // read.
  scheduler::Call call;
  absl::InlinedVector<Variable, 2> variables;

  // If set, the call's last operand is returned under this name.
  const std::string* result = nullptr;
  std::shared_ptr<scheduler::Buffer> scratch;  // For a reduction that has no tile of its own.

  const v1::Body* body = nullptr;
  uint64_t times = 0;
  wire::UntilTag until = wire::UntilTag::kNever;
  double threshold = 0;
};

class StepReader {
 public:
  // Both must outlive the reader and its steps.
  StepReader(const v1::TaskBatch& batch, Scope& scope);

  bool AtEnd() const { return code_.BytesUntilLimit() == 0; }
  // Replaces all of `step`. After an error, step.call.kernel is the kernel if it is known.
  absl::Status Read(Step& step);

 private:
  // These note the first error in `status_`, and then return harmless values.
  uint64_t Number();
  int64_t SignedNumber();
  double Double();
  uint64_t Count(uint64_t most, const char* what);
  const std::string& Name();
  // Unless the caller asks which parameter it is, the step is taken to need that very value.
  scheduler::Scalar ReadScalar(Parameter** source = nullptr);
  scheduler::Tile ReadTile(bool is_optional = false);  // One that is left out has no buffer.
  const ClientBuffer* FindBuffer(uint64_t id);
  void Fail(absl::Status status);
  void FailMalformed();

  scheduler::DeviceSet ReadDevices();
  void ReadCall(scheduler::Call& call);
  void ReadFunction(scheduler::Call& call);
  void ReadArguments(scheduler::Call& call);
  void ReadLoop(Step& step);
  user::Argument ReadLoopArgument(Parameter*& source);
  void NoteArgument(const user::LoopKernel& kernel, size_t index, Parameter& source, Step& step);
  void Require(Parameter& parameter, Parameter::Need need) const;
  void ReadOutcome(const jit::Signature& kernel, user::Loop& loop, Step& step);
  void ReadRepeat(Step& step);
  void ReadScalarTile(scheduler::Call& call);

  const v1::TaskBatch& batch_;
  Scope& scope_;
  google::protobuf::io::CodedInputStream code_;
  absl::Status status_;
  // Successive tasks mostly name the same kernel.
  const std::string* last_name_ = nullptr;
  const scheduler::Kernel* last_kernel_ = nullptr;
};

}  // namespace hetd::executor
