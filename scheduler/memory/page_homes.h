// Which NUMA node has each part of a large buffer. That follows from the buffer's shape alone, so
// the daemon, which places the pages, and the executor, which sends tasks to them, agree.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/memory/buffer.h"
#include "scheduler/memory/rect.h"

namespace hetd::scheduler {

// A matrix is dealt to the NUMA nodes in stripes of so many columns. Most tiles are narrower, and a
// factorisation's trailing matrix still lies on all nodes until late.
inline constexpr int64_t kStripeColumns = 512;

// No less of a buffer is given to a node in one piece: a huge page cannot be divided.
inline constexpr int64_t kMinHomeBytes = 2 << 20;

// The most pieces of one buffer. Each takes one of a process's 65,000 mappings while it is placed.
inline constexpr int64_t kMaxHomePieces = 1024;

// A matrix is dealt to the nodes in stripes of columns. Vectors, and other buffers with a few very
// long columns, are cut across into one band of rows for each node. Small buffers have no homes.
// Nodes are numbered from 0 in the order of their cores.
class PageHomes {
 public:
  static constexpr int kNoHome = -1;

  // Bytes from the buffer's start, or chunks of a loop.
  struct Range {
    int64_t first = 0;
    int64_t end = 0;
  };
  struct Piece {
    Range bytes;
    int node;
  };

  PageHomes(const Buffer::Shape& shape, int nodes);
  PageHomes(const Buffer& buffer, int nodes)
      : PageHomes({buffer.type(), buffer.bounds().rows, buffer.bounds().cols, buffer.stride()},
                  nodes) {}

  // The node that has at least two thirds of the rectangle, or kNoHome.
  int HomeOf(const Rect& rect) const;
  // The whole buffer in order, or nothing if it has no homes.
  std::vector<Piece> Pieces() const;
  // Gives each node its part of chunks that run evenly through `rect`. Where a node has several
  // parts, or there are no homes, all get equally many.
  void Divide(const Rect& rect, int64_t chunks, absl::Span<Range> by_node) const;

 private:
  // Along the dimension that is cut.
  Range ExtentOf(const Rect& rect) const;

  Buffer::Shape shape_;
  int nodes_;
  bool cuts_rows_ = false;
  int64_t width_ = 0;  // Of a stripe or a band, or 0 if there are no homes.
};

}  // namespace hetd::scheduler
