// A flow's fields as .npy, .vti or .png, whichever the output's name ends in.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/flow/case.h"
#include "client/flow/picture.h"
#include "client/formats/output_file.h"

namespace hetd::flow {

absl::Status CheckFieldPath(const std::string& path);

// Does not commit `file`. Only .vti is in the case's units.
absl::Status WriteFields(const Case& flow, const FlowField& field, Quantity pictured,
                         formats::OutputFile& file);

// In the case's units.
Vector3 WallShearStress(const Case& flow, const FlowField& field, const WallPoint& point);

// The header of an array in the lattice's type, with `planes` values for each cell.
std::string NpyHeaderFor(const LatticeSpec& spec, int64_t planes);

}  // namespace hetd::flow
