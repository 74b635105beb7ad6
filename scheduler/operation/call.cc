#include "scheduler/operation/call.h"

#include <cstring>
#include <utility>

namespace hetd::scheduler {
namespace {

template <typename T>
T Load(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

Call OnHost(const Operand& operand, HostAction action) {
  return {.operands = {operand}, .action = std::make_unique<HostAction>(std::move(action))};
}

}  // namespace

Scalar ScalarAt(ElementType type, const std::byte* address) {
  switch (type) {
    case ElementType::kComplexF32:
      return Scalar::Complex(Load<float>(address), Load<float>(address + sizeof(float)));
    case ElementType::kComplexF64:
      return Scalar::Complex(Load<double>(address), Load<double>(address + sizeof(double)));
    case ElementType::kF32:
      return Scalar::Real(Load<float>(address));
    case ElementType::kF64:
      return Scalar::Real(Load<double>(address));
    case ElementType::kI32:
      return Scalar::Integer(Load<int32_t>(address));
    case ElementType::kI64:
      break;
  }
  return Scalar::Integer(Load<int64_t>(address));
}

Call Fetch(const Tile& tile, absl::StatusOr<double>* value) {
  auto run = [value, type = tile.type()](const absl::StatusOr<std::byte*>& address) {
    if (address.ok()) {
      *value = ScalarAt(type, *address).real();
    } else {
      *value = address.status();
    }
  };
  return Inspect(tile.Block(0, 0, 1, 1), run);
}

Call Inspect(const Tile& tile, std::function<void(absl::StatusOr<std::byte*>)> read) {
  return OnHost({tile, Access::kRead}, {.run = std::move(read), .suspends_stream = true});
}

Call Report(const Tile& tile, std::function<void(Scalar)> deliver) {
  auto run = [deliver = std::move(deliver),
              type = tile.type()](const absl::StatusOr<std::byte*>& address) {
    if (address.ok()) deliver(ScalarAt(type, *address));
  };
  return OnHost({tile.Block(0, 0, 1, 1), Access::kRead}, {.run = std::move(run)});
}

Call PassFailure(const Tile& failed, const Tile& output) {
  // Reading the tile again makes this call fail even where only the copy to the host had.
  return {.operands = {{failed, Access::kRead}, {output, Access::kReadWrite}},
          .action = std::make_unique<HostAction>()};
}

Call Fail(const Tile& output, absl::Status cause) {
  return OnHost({output, Access::kReadWrite}, {.failure = std::move(cause)});
}

Call Store(const Tile& tile, std::vector<double> values) {
  auto run = [values = std::move(values)](const absl::StatusOr<std::byte*>& address) {
    if (address.ok()) std::memcpy(*address, values.data(), values.size() * sizeof(double));
  };
  return OnHost({tile, Access::kWrite}, {.run = std::move(run)});
}

}  // namespace hetd::scheduler
