#include "kernels/dense/cpu/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <new>
#include <vector>

namespace hetd::dense::cpu {
namespace {

constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kCacheLine = 64;
// Untouched pages cost nothing. Only a thread's first chunk is kept.
constexpr int64_t kChunkBytes = 32 << 20;

// The latest blocks that were freed. Linux zeroes a new block's pages when they are first touched,
// and for a packed panel that is on the critical path: a tenth of an LU of order 1000. Thread-safe.
class SpareBlocks {
 public:
  // Null unless one has just that size.
  void* Take(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(blocks_, bytes, &Block::bytes);
    if (found == blocks_.end()) return nullptr;
    void* const pages = found->pages;
    blocks_.erase(found);
    total_ -= bytes;
    return pages;
  }

  void Give(void* pages, int64_t bytes) {
    if (bytes > kMaxBytes) {
      std::free(pages);
      return;
    }
    const std::lock_guard lock(mutex_);
    blocks_.push_back({pages, bytes});
    for (total_ += bytes; total_ > kMaxBytes; blocks_.pop_front()) {
      std::free(blocks_.front().pages);
      total_ -= blocks_.front().bytes;
    }
  }

 private:
  static constexpr int64_t kMaxBytes = 48 << 20;

  struct Block {
    void* pages;
    int64_t bytes;
  };

  std::mutex mutex_;
  std::deque<Block> blocks_;
  int64_t total_ = 0;
};

}  // namespace

std::shared_ptr<std::byte> AllocateHuge(int64_t bytes) {
  static auto& spares = *new SpareBlocks;
  bytes = RoundUp(bytes, kHugePage);
  void* pages = spares.Take(bytes);
  if (pages == nullptr) {
    pages = std::aligned_alloc(kHugePage, bytes);
    if (pages == nullptr) throw std::bad_alloc();
    madvise(pages, bytes, MADV_HUGEPAGE);
  }
  return {static_cast<std::byte*>(pages), [bytes](void* used) { spares.Give(used, bytes); }};
}

struct Arena::Stack {
  struct Chunk {
    std::shared_ptr<std::byte> pages;
    int64_t bytes;
  };

  static Stack& OfThread() {
    static thread_local Stack stack;
    return stack;
  }

  std::vector<Chunk> chunks;
  size_t chunk = 0;
  int64_t used = 0;
};

Arena::Arena() : stack_(Stack::OfThread()), chunk_(stack_.chunk), used_(stack_.used) {}

Arena::~Arena() {
  stack_.chunk = chunk_;
  stack_.used = used_;
  if (stack_.chunks.size() > chunk_ + 1) stack_.chunks.resize(chunk_ + 1);
}

std::byte* Arena::TakeBytes(int64_t bytes) {
  bytes = RoundUp(bytes, kCacheLine);
  auto& chunks = stack_.chunks;
  if (chunks.empty()) chunks.push_back({AllocateHuge(kChunkBytes), kChunkBytes});
  if (stack_.used + bytes > chunks[stack_.chunk].bytes) {
    const int64_t size = std::max(bytes, kChunkBytes);
    chunks.push_back({AllocateHuge(size), size});
    ++stack_.chunk;
    stack_.used = 0;
  }
  stack_.used += bytes;
  return chunks[stack_.chunk].pages.get() + stack_.used - bytes;
}

}  // namespace hetd::dense::cpu
