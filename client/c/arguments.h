// The values of hetd/c.h, as the SDK takes them. Only a failure makes any text.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "hetd/c.h"
#include "hetd/loop.h"
#include "hetd/run.h"
#include "hetd/task.h"
#include "hetd/tile.h"

namespace hetd::c {

// `name` is for messages.
absl::StatusOr<Tile> ToTile(const char* name, const hetd_tile& tile);
absl::StatusOr<Scalar> ToScalar(const char* name, const hetd_arg& arg);

absl::StatusOr<ElementType> ToType(hetd_type type);
absl::StatusOr<Reduction> ToReduction(int reduction);
absl::StatusOr<Range> ToRange(int dimensions, const int64_t* extents);
absl::StatusOr<Range> ToRange(int dimensions, const hetd_arg* extents);
absl::StatusOr<std::vector<Argument>> ToArguments(int count, const hetd_arg* args);
absl::Status ToTask(const char* operation, int count, const hetd_arg* args, Task& task);

// Changes what `given` sets, if it is not null.
absl::Status Apply(const hetd_run_options* given, RunOptions& options);

}  // namespace hetd::c
