#include "kernels/dense/tile_kernels.h"
namespace hetd::dense {
TaskStream Expand(TiledAutoSolveArgs args, Machine) {
  co_yield Fail(args.b, absl::UnimplementedError("not yet"));
}
}  // namespace hetd::dense
