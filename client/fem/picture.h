// A field on a mesh as a figure.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/formats/png.h"
#include "hetd/formats/mesh.h"

namespace hetd::fem {

// `values` has one for each node. A solid shows its outside.
absl::StatusOr<formats::Picture> DrawField(const formats::GmshMesh& mesh,
                                           absl::Span<const double> values,
                                           const std::string& title, const std::string& label);

}  // namespace hetd::fem
