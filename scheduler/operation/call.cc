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

Scalar LoadScalar(ElementType type, const std::byte* address) {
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

Call ReadOnHost(const Tile& tile, HostAction action) {
  Call call;
  call.operands.push_back({tile, Access::kRead});
  call.action = std::make_unique<HostAction>(std::move(action));
  return call;
}

}  // namespace

Call Fetch(const Tile& tile, absl::StatusOr<double>* value) {
  auto run = [value, type = tile.type()](const absl::StatusOr<std::byte*>& address) {
    if (address.ok()) {
      *value = LoadScalar(type, *address).real();
    } else {
      *value = address.status();
    }
  };
  return Inspect(tile.Block(0, 0, 1, 1), run);
}

Call Inspect(const Tile& tile, std::function<void(absl::StatusOr<std::byte*>)> read) {
  return ReadOnHost(tile, {.run = std::move(read), .suspends_stream = true});
}

Call Report(const Tile& tile, std::function<void(Scalar)> deliver) {
  auto run = [deliver = std::move(deliver),
              type = tile.type()](const absl::StatusOr<std::byte*>& address) {
    if (address.ok()) deliver(LoadScalar(type, *address));
  };
  return ReadOnHost(tile.Block(0, 0, 1, 1), {.run = std::move(run)});
}

Call PassFailure(const Tile& failed, const Tile& output) {
  Call call;
  call.operands = {{failed, Access::kRead}, {output, Access::kReadWrite}};
  // Reading the tile again makes this call fail even where only the copy to the host had.
  call.action = std::make_unique<HostAction>();
  return call;
}

Call Fail(const Tile& output, absl::Status cause) {
  return {.operands = {{output, Access::kReadWrite}},
          .action = std::make_unique<HostAction>(HostAction{.failure = std::move(cause)})};
}

Call Store(const Tile& tile, std::vector<double> values) {
  auto run = [values = std::move(values)](const absl::StatusOr<std::byte*>& address) {
    if (address.ok()) std::memcpy(*address, values.data(), values.size() * sizeof(double));
  };
  return {.operands = {{tile, Access::kWrite}},
          .action = std::make_unique<HostAction>(HostAction{.run = std::move(run)})};
}

}  // namespace hetd::scheduler
