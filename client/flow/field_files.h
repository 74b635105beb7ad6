// A flow's fields as .npy, .vti, .vtp or .png, whichever the output's name ends in.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/flow/case.h"
#include "client/flow/snapshot.h"
#include "client/formats/output_file.h"

namespace hetd::flow {

absl::Status CheckFieldPath(const std::string& path);

// Does not commit `file`. Only .npy is in lattice units. `pictured` is among kPictures.
absl::Status WriteFields(const Snapshot& now, const std::string& pictured,
                         formats::OutputFile& file);

// The header of an array in the lattice's type, with `planes` values for each cell.
std::string NpyHeaderFor(const LatticeSpec& spec, int64_t planes);

}  // namespace hetd::flow
