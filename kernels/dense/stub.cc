#include "kernels/dense/tile_kernels.h"
namespace hetd::dense {
TaskStream Expand(TiledEighArgs args, Machine) { co_yield Fail(args.values, absl::UnimplementedError("not yet")); }
TaskStream Expand(TiledSvdArgs args, Machine) { co_yield Fail(args.values, absl::UnimplementedError("not yet")); }
TaskStream Expand(TiledAutoSolveArgs args, Machine) { co_yield Fail(args.b, absl::UnimplementedError("not yet")); }
}
