#include "kernels/dense/cpu/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <vector>

#include "kernels/dense/block.h"

namespace hetd::dense::cpu {
namespace {

constexpr int64_t kHugePage = 2 << 20;
constexpr int64_t kCacheLine = 64;
// Untouched pages cost nothing. Only a thread's first chunk is kept.
constexpr int64_t kChunkBytes = 32 << 20;

}  // namespace

std::shared_ptr<std::byte> AllocateHuge(int64_t bytes) {
  bytes = RoundUp(bytes, kHugePage);
  void* const pages = std::aligned_alloc(kHugePage, bytes);
  if (pages == nullptr) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(pages), std::free};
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
