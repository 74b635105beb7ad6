// How a client that finds the requests' ring full is told when there is room again.
#pragma once

#include "base/futex.h"

namespace hetd::lane {

// The client makes its wish and then looks for room once more. The reader makes room and then looks
// for the wish. All four steps are sequentially consistent, so one of the two sees the other.
//
// Zeros are a valid one. `System` is Futex, or a model of it.
template <typename System>
class BasicRoomWish {
 public:
  // Returns whether there is room after all. If not, the client will be told.
  bool Make(auto has_room) {
    is_made_.store(1);
    return has_room();
  }

  // After the reader has released an entry. Returns whether it must now tell the client.
  bool Grant(auto has_room) {
    return is_made_.load() != 0 && has_room() && is_made_.exchange(0) != 0;
  }

 private:
  typename System::Word is_made_{};
};

using RoomWish = BasicRoomWish<Futex>;

}  // namespace hetd::lane
