// The views that a job with a lane has open. One of a settled buffer is opened with no word to the
// executor, which hears of it only if it is still open at the next request that might conflict.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "client/sdk/lane_transport.h"
#include "hetd/tile.h"

namespace hetd::internal {

v1::Request OpenViewRequest(const Tile& tile, Access access);
v1::Request CloseViewRequest(uint64_t view);

// Thread-safe.
class OpenViews {
 public:
  // Of one buffer.
  struct Counts {
    int64_t readers = 0;
    int64_t writers = 0;
  };

  static constexpr size_t kTold = ~size_t{0};
  struct View {
    Counts& counts;
    const Tile tile;
    const Access access;
    uint64_t sequence = 0;  // Of its request, if the executor has been told.
    size_t place = kTold;   // Otherwise, among those that it has not been told of.
  };

  // While one lasts, the executor knows of every open view.
  class Sending {
   public:
    // `views` may be null.
    explicit Sending(OpenViews* views);
    Sending(const Sending&) = delete;
    Sending& operator=(const Sending&) = delete;
    ~Sending();

   private:
    OpenViews* const views_;
  };

  explicit OpenViews(LaneTransport& lane) : lane_(lane) {}

  // Counts the view until Close. If this returns true it is open; otherwise the caller must ask the
  // executor, and set its sequence. `is_plain` says that the request is not one to be refused.
  bool Open(View& view, bool is_plain);
  void Close(View& view);

 private:
  LaneTransport& lane_;
  std::mutex mutex_;
  std::vector<View*> untold_;
  std::atomic<int> sending_ = 0;
};

}  // namespace hetd::internal
