// A user's own code, which knows nothing of hetd but one header.
#include <dlfcn.h>

#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "hetd/task_function.h"

namespace {

// Calls a function of a driver that the executor has already opened.
template <typename... Arguments>
int Driver(const char* soname, const char* name, Arguments... arguments) {
  void* const library = dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

size_t Bytes(int64_t floats) { return floats * sizeof(float); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the suffixes are the interface's.

// Each element becomes its place in the buffer: scale * row + column.
HETD_TASK(number) {
  const hetd_tile& a = call->tiles[0];
  for (int64_t j = 0; j < a.cols; ++j) {
    for (int64_t i = 0; i < a.rows; ++i) {
      static_cast<int64_t*>(a.data)[i * a.row_stride + j * a.col_stride] =
          call->scalars[0].integer * (a.origin_row + i) + a.origin_col + j;
    }
  }
  return a.type == HETD_I64 ? 0 : 1;
}

HETD_TASK(talk) {
  std::printf("%" PRId64 " tiles and %g on %s\n", call->tile_count, call->scalars[0].real,
              call->device);
  std::fputs("a warning\n", stderr);
  return 0;
}

HETD_TASK(decline) {
  std::snprintf(call->error, call->error_size, "the mesh is inverted");
  return 1;
}

HETD_TASK(raise_error) { throw std::runtime_error(call->device); }

HETD_TASK(crash) {
  static_cast<void>(call);
  std::abort();
}

// Copies one column of floats to another, on each device's own stream.
HETD_TASK(copy) {
  std::memcpy(call->tiles[1].data, call->tiles[0].data, Bytes(call->tiles[0].rows));
  return 0;
}

HETD_TASK(copy_cuda) {
  return Driver("libcuda.so.1", "cuMemcpyAsync", call->tiles[1].data, call->tiles[0].data,
                Bytes(call->tiles[0].rows), call->stream);
}

HETD_TASK(copy_hip) {
  constexpr int kByAddress = 4;
  int code = -1;
  for (const char* soname : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}) {
    if (code != -1) break;
    code = Driver(soname, "hipMemcpyAsync", call->tiles[1].data, call->tiles[0].data,
                  Bytes(call->tiles[0].rows), kByAddress, call->stream);
  }
  return code;
}

HETD_TASK(copy_opencl) {
  const hetd_tile &from = call->tiles[0], &to = call->tiles[1];
  return Driver("libOpenCL.so.1", "clEnqueueCopyBuffer", call->stream, from.data, to.data,
                Bytes(from.offset), Bytes(to.offset), Bytes(from.rows), 0, nullptr, nullptr);
}

HETD_TASK(copy_level_zero) {
  return Driver("libze_loader.so.1", "zeCommandListAppendMemoryCopy", call->stream,
                call->tiles[1].data, call->tiles[0].data, Bytes(call->tiles[0].rows), nullptr, 0,
                nullptr);
}

// NOLINTEND(readability-identifier-naming)
