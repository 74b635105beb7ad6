// A lattice's populations as a .npy array of shape (Q, [NZ,] NY, NX). A checkpoint is such a file
// with more after the array, which NumPy ignores. That of a vessel in a vast box has the shape
// (19, N), for its fluid alone. docs/flow-results.md gives both.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/flow/case.h"
#include "client/flow/checksum.h"
#include "client/flow/readings.h"
#include "client/flow/wake.h"
#include "client/formats/input_file.h"
#include "client/formats/npy_header.h"
#include "client/formats/output_file.h"

namespace hetd::flow {

// What a run has done, apart from changing the populations.
struct History {
  int64_t step = 0;
  std::vector<ForceSample> forces;
  std::vector<Reading> readings;  // Those of a series, or of about the last period.
  WallMeans wall;
};

class StateFile {
 public:
  // Reads the header.
  static absl::StatusOr<StateFile> Open(const std::string& path);

  // Empty if it has only a vessel's fluid.
  std::vector<int64_t> size() const {
    return {header_.shape.rbegin() + (is_compact() ? 1 : 0), header_.shape.rend() - 1};
  }

  // Refuses another size than the lattice's, and a fluid cell's value that is not finite.
  absl::Status ReadInto(const Case& flow, const Lattice& lattice);
  // One of these follows ReadInto, and refuses a checkpoint that is damaged. The first sets the
  // lattice's clock, and refuses the checkpoint of another case. The second takes a mere state too.
  absl::StatusOr<History> Resume(const Case& flow, const Lattice& lattice);
  absl::Status Finish();

 private:
  StateFile(formats::InputFile file, formats::NpyHeader header, std::shared_ptr<Checksum> checksum)
      : file_(std::move(file)), header_(std::move(header)), checksum_(std::move(checksum)) {}

  bool is_compact() const { return header_.shape.size() == 2; }
  template <typename T>
  absl::Status Read(const Mask& mask, const Lattice& lattice);
  absl::StatusOr<std::vector<std::string>> ReadFields(char separator);
  absl::Status ReadBytes(void* to, size_t count);
  absl::Status ReadReading(absl::Span<const double> numbers, const Case& flow,
                           History& history) const;
  absl::Status ReadDifferences(const Case& flow, const Lattice& lattice);
  absl::Status ReadAppendices(const Case& flow, const Lattice& lattice, History& history);
  // Reads to the end.
  absl::Status Verify(bool needs_checksum);
  absl::Status Damaged() const;

  formats::InputFile file_;
  formats::NpyHeader header_;
  std::shared_ptr<Checksum> checksum_;
};

// Whether it is that refusal of Resume's.
bool IsOfAnotherCase(const absl::Status& status);

// About the size of a checkpoint.
int64_t CheckpointBytes(const Case& flow);

// Neither commits `file`.
absl::Status WriteState(const Case& flow, const Lattice& lattice, formats::OutputFile& file);
absl::Status WriteCheckpoint(const Case& flow, const Lattice& lattice, const History& history,
                             formats::OutputFile& file);

}  // namespace hetd::flow
