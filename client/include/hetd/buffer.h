// Typed arrays that the client and its executor share.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hetd/tile.h"
#include "hetd/view.h"

namespace hetd {
namespace internal {
class BufferState;
}

enum class Layout : uint8_t { kColumnMajor, kRowMajor };

struct BufferOptions {
  Layout layout = Layout::kColumnMajor;
  // Elements from one column to the next, or one row to the next if row-major. 0 is compact.
  int64_t stride = 0;
  // Private to the executor: tasks can use it, views cannot.
  bool scratch = false;
  // For messages and pictures: at most 64 bytes.
  std::string name;
};

struct BufferSpec {
  ElementType type = ElementType::kF64;
  int64_t rows = 0;
  int64_t cols = 1;
  BufferOptions options;
};

struct ViewOptions {
  std::optional<Tile> tile;  // A tile of this buffer; all of it by default.
  absl::Duration timeout = absl::InfiniteDuration();
};

// A shared handle, made by a Job. The elements start as zeros. The buffer is freed once its last
// handle and view are gone and the runs already submitted have finished with it.
class Buffer {
 public:
  const BufferSpec& spec() const;
  ElementType type() const { return whole_.type(); }
  int64_t rows() const { return whole_.rows(); }
  int64_t cols() const { return whole_.cols(); }

  const Tile& tile() const { return whole_; }
  // NOLINTNEXTLINE(google-explicit-constructor): a buffer stands for all of itself in a task.
  operator Tile() const { return whole_; }
  TileGrid Tiles(int64_t edge) const { return {whole_, edge}; }
  TileGrid Tiles(int64_t height, int64_t width) const { return {whole_, height, width}; }

  // Waits for the tasks that write the tile, and brings it back from devices. If one of them
  // failed, returns that failure.
  template <typename T>
  absl::StatusOr<View<const T>> Read(const ViewOptions& options = {}) const {
    return Open<const T>(Access::kRead, options);
  }

  // For reading and writing. Also waits for the tasks that read the tile, and invalidates its
  // replicas. A failed tile opens with whatever it holds, and counts as sound from then on.
  template <typename T>
  absl::StatusOr<View<T>> Write(const ViewOptions& options = {}) const {
    return Open<T>(Access::kReadWrite, options);
  }

  // Like Write, for a caller who will set every element: nothing is brought back from devices.
  template <typename T>
  absl::StatusOr<View<T>> Overwrite(const ViewOptions& options = {}) const {
    return Open<T>(Access::kWrite, options);
  }

 private:
  friend class Job;
  friend class internal::BufferState;
  explicit Buffer(std::shared_ptr<internal::BufferState> state);

  template <typename T>
  absl::StatusOr<View<T>> Open(Access access, const ViewOptions& options) const {
    auto open = OpenAs(ElementTypeOf<std::remove_const_t<T>>(), access, options);
    if (!open.ok()) return open.status();
    return View<T>(*std::move(open));
  }
  absl::StatusOr<internal::OpenView> OpenAs(ElementType type, Access access,
                                            const ViewOptions& options) const;

  std::shared_ptr<internal::BufferState> state_;
  Tile whole_;
};

}  // namespace hetd
