// The A and B of a system, from their names to buffers that hold them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/linear/generator.h"
#include "client/linear/residual.h"
#include "hetd/formats/matrix.h"
#include "hetd/job.h"

namespace hetd::linear {

// Where the values will come from. The shapes are known to fit each other and the method.
struct Sources {
  // Reads headers only. `a` names a file or a generator, and an empty `b` asks for b = A·1.
  static absl::StatusOr<Sources> Open(const std::string& a, const std::string& b,
                                      const std::string& method, uint64_t seed);
  // The parts of that, given the names. The second needs `rows`, which the first sets.
  absl::Status OpenA(uint64_t seed);
  absl::Status OpenB();

  bool is_complex() const;

  std::string a_name;
  std::string b_name;
  int64_t rows = 0;
  int64_t n = 0;  // Unknowns.
  int64_t right_hand_sides = 1;
  int b_rank = 1;
  std::optional<Generator> generator;  // Or else `a_file`.
  std::unique_ptr<formats::MatrixReader> a_file;
  std::unique_ptr<formats::MatrixReader> b_file;
};

// Each alone, and finite. B comes from its file, and lies at the top of a buffer with room for X.
absl::StatusOr<Buffer> LoadA(const Job& job, ElementType type, const Sources& source);
absl::StatusOr<Buffer> LoadB(const Job& job, ElementType type, const Sources& source);

// A system of finite numbers, which remembers its values after a solver overwrites them.
template <typename T>
class DenseSystem {
 public:
  // Both buffers are made before any value is read, so an impossible size is refused at once.
  static absl::StatusOr<DenseSystem> Load(const Job& job, Sources source);

  const Buffer& a() const { return a_; }
  const Buffer& b() const { return b_; }

  // Puts the values back as they were loaded.
  absl::Status Restore() const;
  // Of `x` in the system as it was loaded. May overwrite a().
  absl::StatusOr<Residual> Check(const formats::StridedMatrix<const T>& x) const;

 private:
  DenseSystem(Buffer a, Buffer b) : a_(std::move(a)), b_(std::move(b)) {}

  Buffer a_;
  Buffer b_;
  // A generated matrix is made again, which spares the memory for a copy.
  std::optional<Generator> generator_;
  std::vector<T> original_a_;
  std::vector<T> original_b_;
};

}  // namespace hetd::linear
