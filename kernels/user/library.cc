#include "kernels/user/library.h"

#include <array>
#include <cstdio>
#include <exception>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "kernels/backends/registry/registry.h"
#include "kernels/jit/memory_file.h"

namespace hetd::user {
namespace {

using scheduler::ElementType;

static_assert(static_cast<int>(ElementType::kF32) + 1 == HETD_F32 &&
              static_cast<int>(ElementType::kF64) + 1 == HETD_F64 &&
              static_cast<int>(ElementType::kI32) + 1 == HETD_I32 &&
              static_cast<int>(ElementType::kI64) + 1 == HETD_I64 &&
              static_cast<int>(ElementType::kComplexF32) + 1 == HETD_CF32 &&
              static_cast<int>(ElementType::kComplexF64) + 1 == HETD_CF64);

hetd_tile Describe(const scheduler::PlacedTile& tile, const scheduler::DeviceInfo& device) {
  hetd_tile out{.data = tile.host,
                .rows = tile.rows,
                .cols = tile.cols,
                .row_stride = tile.row_stride(),
                .col_stride = tile.col_stride(),
                .origin_row = tile.origin_row,
                .origin_col = tile.origin_col,
                .type = static_cast<int32_t>(tile.type) + 1};
  if (device.backend == "opencl") {
    out.data = tile.memory->native();
    out.offset = tile.offset;
  } else if (!device.is_host) {
    out.data = static_cast<std::byte*>(tile.memory->native()) + tile.offset * SizeOf(tile.type);
  }
  return out;
}

absl::Status CheckTiles(scheduler::Call& call) {
  return CheckOverlap(call, [](size_t operand) { return absl::StrCat("tile ", operand); });
}

}  // namespace

absl::StatusOr<Library> Library::Load(std::string name, absl::string_view bytes) {
  HETD_ASSIGN_OR_RETURN(jit::MemoryFile file, jit::MemoryFile::Create(bytes));
  auto library = std::move(file).LoadAsLibrary();
  std::fflush(stdout);
  if (library.ok()) return Library(std::move(name), Digest(bytes), *std::move(library));
  return absl::InvalidArgumentError(
      absl::StrCat(name, " does not load as a shared library: ", library.status().message()));
}

absl::StatusOr<const scheduler::Kernel*> Library::Find(const std::string& function) {
  if (const auto known = functions_.find(function); known != functions_.end())
    return &known->second;
  Function found{{.name = function,
                  .takes_any_tiles = true,
                  .takes_any_scalars = true,
                  .is_watched = true,
                  .version = digest_,
                  .check = CheckTiles}};
  for (const backends::Traits& backend : backends::kTraits) {
    const std::string symbol = function + backend.function_suffix;
    hetd_task_function* entry = nullptr;
    if (!library_.Bind(symbol, entry).ok() || !library_.Defines(symbol)) continue;
    found.by_backend[backend.name] = entry;
    found.variants.push_back({backend.name, Run});
  }
  if (!found.variants.empty()) return &(functions_[function] = std::move(found));
  return absl::InvalidArgumentError(
      absl::StrCat(name_, " has no function '", Printable(function),
                   "'; one that is declared with HETD_TASK is visible and has C linkage"));
}

absl::Status Library::Run(const scheduler::Launch& launch) {
  const scheduler::DeviceInfo& device = launch.device.info();
  std::vector<hetd_tile> tiles;
  for (const scheduler::PlacedTile& tile : launch.tiles) tiles.push_back(Describe(tile, device));
  std::vector<hetd_scalar> scalars;
  for (const scheduler::Scalar& scalar : launch.scalars) {
    scalars.push_back({scalar.real(), scalar.integer(), scalar.is_integer() ? 1 : 0});
  }
  std::array<char, 1024> error{};
  const hetd_call call{.size = sizeof(hetd_call),
                       .tiles = tiles.data(),
                       .tile_count = std::ssize(tiles),
                       .scalars = scalars.data(),
                       .scalar_count = std::ssize(scalars),
                       .device = device.name.c_str(),
                       .stream = launch.queue.native(),
                       .error = error.data(),
                       .error_size = error.size() - 1};
  absl::Status status;
  try {
    const int code =
        static_cast<const Function*>(launch.kernel)->by_backend.at(device.backend)(&call);
    if (code != 0) {
      status = absl::FailedPreconditionError(
          error[0] != '\0' ? error.data() : absl::StrCat("the function returned ", code));
    }
  } catch (const std::exception& exception) {
    status = absl::FailedPreconditionError(absl::StrCat("the function threw: ", exception.what()));
  }
  std::fflush(stdout);
  return status;
}

}  // namespace hetd::user
