// Users' own kernels: a loop body in the dialect of docs/kernels.md, which runs on any device.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hetd/tile.h"

namespace hetd {
namespace internal {
class GraphEncoder;
struct Module;
}  // namespace internal

// An expert's own entry for a kernel, which takes the place of the generated one on some devices.
struct NativeVariant {
  std::string kernel;    // Empty for the source's only one.
  std::string language;  // "cuda", "hip" or "opencl". OpenCL C serves Level Zero too.
  std::string text;
  std::array<uint32_t, 3> group_size = {256, 1, 1};
  std::string name = "variant";  // For messages.
};

struct SourceOptions {
  std::string name = "kernel";  // For messages: the file's name.
  std::vector<NativeVariant> variants;
};

// The text of one or more kernels. A value that is cheap to copy, and belongs to no job: each job
// that uses it compiles it once, or finds it in its user's cache.
class Source {
 public:
  explicit Source(std::string text, const SourceOptions& options = {});

 private:
  friend class Job;
  friend class internal::GraphEncoder;
  std::shared_ptr<const internal::Module> module_;
};

struct Kernel {
  // An empty name stands for the source's only kernel.
  // NOLINTBEGIN(google-explicit-constructor): a loop can be given its text directly.
  Kernel(Source of, std::string called = "") : source(std::move(of)), name(std::move(called)) {}
  Kernel(std::string text) : source(std::move(text)) {}
  Kernel(const char* text) : source(text) {}
  // NOLINTEND(google-explicit-constructor)

  Source source;
  std::string name;
};

// What a kernel takes and returns.
struct Signature {
  struct Parameter {
    std::string name;
    ElementType type;
    std::optional<Access> access;  // Set for an array.
  };

  std::string name;
  int dimensions = 0;
  std::vector<Parameter> parameters;  // Those after the indices.
  std::optional<ElementType> result;  // Set for a reduction.
};

}  // namespace hetd
