// The value that a user gives one parameter of a kernel: a number, a .npy file or zeros.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/formats/input_file.h"
#include "client/formats/npy_header.h"
#include "hetd/formats/outputs.h"
#include "hetd/job.h"

namespace hetd::graphs {

// Whether the text is a file's name, whatever the parameter.
bool NamesAFile(const std::string& text);

class KernelArgument {
 public:
  // Reads no more of a file than its header.
  static absl::StatusOr<KernelArgument> Parse(const Signature::Parameter& parameter,
                                              const std::string& text);

  bool is_array() const { return !number_; }
  const std::optional<Buffer>& buffer() const { return buffer_; }  // Once it is loaded.
  bool is_empty() const { return is_array() && header_.data_bytes() == 0; }

  // Says now if the array does not suit the format of `path`.
  absl::Status CheckSavable(const std::string& path) const;

  // Makes and fills an array's buffer. With a `halo`, the array is accessed by tile.
  absl::StatusOr<Argument> Load(const Job& job, std::optional<int64_t> halo);

  // After the run. It keeps the array's shape.
  absl::StatusOr<formats::Output> Save(const std::string& path, int64_t& bytes_copied) const;

 private:
  explicit KernelArgument(Signature::Parameter parameter) : parameter_(std::move(parameter)) {}

  absl::Status ParseNumber(const std::string& text);
  absl::Status ParseZeros(absl::string_view extents);
  absl::Status OpenFile(const std::string& path);

  Signature::Parameter parameter_;
  std::optional<Scalar> number_;
  formats::NpyHeader header_;
  std::optional<formats::InputFile> file_;
  std::optional<Buffer> buffer_;
};

}  // namespace hetd::graphs
