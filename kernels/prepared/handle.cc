#include "kernels/prepared/handle.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/mapping.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::prepared {
namespace {

using scheduler::Buffer;
using scheduler::Call;
using scheduler::ElementType;
using scheduler::Kernel;
using scheduler::Operand;

// Its own hooks guard those of `declared`.
struct AlgorithmWithHandles : Kernel {
  Kernel declared;
  std::vector<int> handles;
};

const Kernel& DeclaredBy(const Call& call) {
  return static_cast<const AlgorithmWithHandles*>(call.kernel)->declared;
}

// The places of those that the call has.
std::vector<int> HandlesOf(const Call& call) {
  std::vector<int> places = static_cast<const AlgorithmWithHandles*>(call.kernel)->handles;
  std::erase_if(places, [&](int place) {
    return place >= std::ssize(call.operands) || call.tile(place).buffer == nullptr;
  });
  return places;
}

// The place of the first handle that the call reads and that has no object yet, or −1.
int FirstEmptyInput(const Call& call) {
  for (const int place : HandlesOf(call)) {
    const auto& [tile, access] = call.operands[place];
    if (Reads(access) && tile.buffer->prepared() == nullptr) return place;
  }
  return -1;
}

absl::Status RefuseHandle(const Call& call, int place, const char* why) {
  return absl::InvalidArgumentError(absl::StrCat(call.kernel->tiles[place].name, " = ",
                                                 call.tile(place).buffer->name(), " ", why));
}

absl::Status CheckHandles(const Call& call) {
  for (const int place : HandlesOf(call)) {
    const auto& [tile, access] = call.operands[place];
    const Buffer& buffer = *tile.buffer;
    if (buffer.kind() != Buffer::Kind::kScratch || buffer.type() != ElementType::kI64 ||
        buffer.bounds().size() != 1) {
      return RefuseHandle(call, place, "is not a handle, which is a scratch buffer of one i64");
    }
    if (!Reads(access) && buffer.prepared() != nullptr) {
      return RefuseHandle(call, place, "has an object already, so it cannot be given another");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckDeclared(Call& call) {
  const Kernel& declared = DeclaredBy(call);
  return declared.check != nullptr ? declared.check(call) : absl::OkStatus();
}

absl::Status CheckWhatIsKnown(Call& call) {
  HETD_RETURN_IF_ERROR(CheckHandles(call));
  return FirstEmptyInput(call) < 0 ? CheckDeclared(call) : absl::OkStatus();
}

absl::Status CheckAll(Call& call) {
  HETD_RETURN_IF_ERROR(CheckHandles(call));
  const int empty = FirstEmptyInput(call);
  return empty < 0 ? CheckDeclared(call)
                   : RefuseHandle(call, empty, "is a handle that nothing has prepared");
}

// An object may have come between the check and this call, and be of the wrong kind.
double FlopsIfKnown(const Call& call) {
  Call checked{call.kernel, call.operands, call.scalars};
  return CheckAll(checked).ok() ? DeclaredBy(call).flops(checked) : 0;
}

// Waits for the handle's turn. One that is about to be prepared may hold a failure from before.
Call AwaitHandle(const Operand& handle, HostSteps& steps) {
  Call call = steps.Read(handle.tile, [](const std::byte*) {});
  call.action->clears_failure = !Reads(handle.access);
  return call;
}

scheduler::TaskStream ExpandInTurn(Call call, scheduler::Machine machine) {
  HostSteps steps(machine);
  const std::vector<int> handles = HandlesOf(call);
  for (const int place : handles) co_yield AwaitHandle(call.operands[place], steps);
  if (steps.ok()) steps.Update(WithContext(call.kernel->name, CheckAll(call)));
  if (steps.ok()) {
    co_yield scheduler::Group(DeclaredBy(call).expand(call, machine));
    co_return;
  }
  for (const Operand& operand : call.operands) {
    if (Writes(operand.access) && operand.tile.buffer != nullptr) co_yield steps.Fail(operand.tile);
  }
}

}  // namespace

const Kernel* DeclareWithHandles(Kernel algorithm, std::vector<int> handles) {
  Kernel guarded = algorithm;
  guarded.check = CheckWhatIsKnown;
  if (algorithm.flops != nullptr) guarded.flops = FlopsIfKnown;
  guarded.expand = [](const Call& call, const scheduler::Machine& machine) {
    return ExpandInTurn({call.kernel, call.operands, call.scalars}, machine);
  };
  return new AlgorithmWithHandles{std::move(guarded), std::move(algorithm), std::move(handles)};
}

absl::StatusOr<std::shared_ptr<Buffer>> Allocate(const scheduler::Lease* lease, std::string name,
                                                 ElementType type, int64_t rows, int64_t cols) {
  const double bytes = static_cast<double>(rows) * static_cast<double>(cols) * SizeOf(type);
  if (std::min(rows, cols) < 1 || bytes > 0x1p62) {
    return absl::OutOfRangeError(absl::StrCat(name, " cannot be ", rows, " x ", cols));
  }
  if (bytes < Mapping::kHugePage) return Buffer::Scratch(std::move(name), type, rows, cols);

  struct Pages {
    std::shared_ptr<void> charge;
    Mapping mapping;
  };
  const auto pages = std::make_shared<Pages>();
  const int64_t size = rows * cols * SizeOf(type);
  if (lease != nullptr) {
    HETD_ASSIGN_OR_RETURN(pages->charge, lease->ChargeMemory(size));
  }
  HETD_ASSIGN_OR_RETURN(pages->mapping, Mapping::Private(size));
  return Buffer::Over(std::move(name), {type, rows, cols, rows}, {pages, pages->mapping.data()},
                      Buffer::Kind::kScratch);
}

}  // namespace hetd::prepared
