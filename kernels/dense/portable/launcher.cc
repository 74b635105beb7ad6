#include "kernels/dense/portable/launcher.h"

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/dense/portable/constants.h"

namespace hetd::dense::portable {

absl::StatusOr<Block> Launcher::NewBlock(ElementType type, int64_t rows, int64_t cols,
                                         int64_t count) const {
  Block block{.type = type, .rows = rows, .cols = cols * count, .col_stride = rows};
  HETD_ASSIGN_OR_RETURN(block.memory, Allocate(rows * cols * count * SizeOf(type)));
  return block.Batch(count);
}

// They are cleared as elements of a type whose program is in use anyway. A copy from the host's
// pageable memory would wait for the queue on some drivers.
absl::StatusOr<Block> Launcher::NewFlags(const Block& like) {
  const int64_t elements = CeilDiv(like.count * SizeOf(ElementType::kI32), SizeOf(like.type));
  HETD_ASSIGN_OR_RETURN(const Block room, NewBlock(like.type, elements, 1, 1));
  owner_.Map(kFill, 0, room);
  return Block{.type = ElementType::kI32,
               .rows = 1,
               .cols = 1,
               .memory = room.memory,
               .count = like.count,
               .next = 1};
}

void Launcher::Accumulate(Shape shape, Complex alpha, const Block& x, int64_t terms, Complex beta,
                          const Block& c) {
  Run(c, "accumulate", CeilDiv(c.rows * c.cols, kGroupSize), c.rows, c.cols, shape, alpha, terms,
      x.next, x, beta, c);
}

void Launcher::Arguments::Append(const Block& block) {
  list.insert(list.end(), {block.memory, block.offset, block.row_stride, block.col_stride,
                           block.next, static_cast<int32_t>(block.conjugated)});
}

void Launcher::Arguments::Append(const Blocking& blocking) {
  list.insert(list.end(), {blocking.rows, blocking.cols, blocking.lanes_down, blocking.block_rows,
                           blocking.block_cols});
}

void Launcher::Arguments::Append(const Condition& condition) {
  Append(condition.applies);
  Append(condition.doubtful);
}

void Launcher::Arguments::Append(const Complex& number) {
  if (is_f64) {
    list.insert(list.end(), {number.real(), number.imag()});
  } else {
    list.insert(list.end(), {static_cast<float>(number.real()), static_cast<float>(number.imag())});
  }
}

absl::Status Launcher::Launch(const Block& like, absl::string_view entry, int64_t groups,
                              const Arguments& arguments) {
  scheduler::Device& device = launch_.device;
  if (type_ != like.type) {
    if (NeedsF64(like.type) && !device.info().has_f64) {
      return absl::UnimplementedError(absl::StrCat(device.info().name, " has no f64"));
    }
    HETD_ASSIGN_OR_RETURN(
        program_, device.Load(absl::StrCat("dense.", NameOf(like.type)), Source(like.type)));
    type_ = like.type;
  }
  return launch_.queue.Launch(*program_, entry,
                              {.groups = {groups, like.count, 1}, .group_size = {kGroupSize, 1, 1}},
                              arguments.list);
}

}  // namespace hetd::dense::portable
