// The double of a Level Zero driver, which the real loader opens: what its handles point to.
//
// Where the specification names an error, the double returns it. Where it says only what an
// application must do, a breach aborts the process, since a real driver would go on and corrupt.
// Besides the engine's settings it takes these, each 1 by default: copy_engine, import (Intel's
// pinning extension), mapping (of system memory), same_address (for mappings), host_atomics,
// relaxed_limits and events_report_loss (with 0, as after a hang, only zeDeviceGetStatus does).
// With late_ms, work seems to last that much longer.
#pragma once

#include <level_zero/ze_ddi.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <vector>

#include "tests/doubles/engine/driver.h"
#include "tests/doubles/engine/module.h"
#include "tests/doubles/engine/queue.h"

namespace hetd::doubles::ze {

// The PCI ids of a device with f64 and of one without.
inline constexpr uint32_t kPonteVecchio = 0x0bd5;
inline constexpr uint32_t kAlchemist = 0x56a0;
// What the double of libocloc puts before machine code, to make its "SPIR-V".
inline constexpr absl::string_view kSpirvMark = "// SPIR-V\n";

inline Driver& Engine() { return Driver::Of("LEVEL_ZERO"); }
inline bool Has(const char* option) { return Engine().option(option, 1) != 0; }

inline void Require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "the Level Zero double: %s\n", rule);
  std::abort();
}

// It must be destroyed before its parent, and not while a command list uses it.
class Object {
 public:
  explicit Object(Object* parent = nullptr) : parent_(parent) {
    if (parent_ != nullptr) ++parent_->children_;
  }
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  ~Object() {
    RequireIdle();
    Require(children_ == 0, "an object is destroyed before those made from it");
    if (parent_ != nullptr) --parent_->children_;
  }

  // A lost device uses nothing.
  void RequireIdle() const {
    Require(last_use.Poll().value_or(true), "an object is destroyed or reset while in use");
  }

  Event last_use;

 private:
  Object* parent_;
  std::atomic<int> children_ = 0;
};

struct KernelObject : Object {
  KernelObject(Object& module, Kernel found, bool has_wide_offsets)
      : Object(&module),
        kernel(std::move(found)),
        wide_offsets(has_wide_offsets),
        arguments(kernel.parameters().size()) {}

  Kernel kernel;
  bool wide_offsets;
  bool indirect_host_access = false;
  std::optional<std::array<unsigned, 3>> group_size;
  std::vector<std::optional<uint64_t>> arguments;
};

template <typename Type, typename Handle>
Type& From(Handle handle) {
  return *reinterpret_cast<Type*>(handle);
}

template <typename Handle>
ze_result_t Give(void* object, Handle* handle) {
  *handle = static_cast<Handle>(object);
  return ZE_RESULT_SUCCESS;
}

template <typename Type>
ze_result_t Destroy(void* handle) {
  delete static_cast<Type*>(handle);
  return ZE_RESULT_SUCCESS;
}

template <typename Structure>
Structure& Expect(Structure* structure, ze_structure_type_t type) {
  Require(structure->stype == type, "a structure has the wrong stype");
  return *structure;
}

inline ze_result_t ToResult(const absl::Status& health) {
  return health.ok() ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_DEVICE_LOST;
}

inline constexpr uint32_t kComputeGroup = 1;  // Not the first, which no rule says it is.
int NumberOf(ze_device_handle_t device);
size_t LargestPlainAllocation();
// Whether the driver has been told of this host memory, as one range.
bool IsKnown(const void* data, size_t bytes);

}  // namespace hetd::doubles::ze

// An entry of a table: `function`, under the name by which faults are injected and calls counted.
#define HETD_ENTRY(name, function)                                   \
  [](auto... arguments) -> ze_result_t {                             \
    const int fault = Engine().Enter(#name);                         \
    return fault != 0 ? ze_result_t(fault) : function(arguments...); \
  }

// Defines the function by which the loader asks for a table. The body fills `table`.
#define HETD_TABLE(Name, type)                                                       \
  namespace {                                                                        \
  struct Name##Table {                                                               \
    static void Fill(type& table);                                                   \
  };                                                                                 \
  }                                                                                  \
  extern "C" ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t, type* table) { \
    Name##Table::Fill(*table);                                                       \
    return ZE_RESULT_SUCCESS;                                                        \
  }                                                                                  \
  void Name##Table::Fill(type& table)
