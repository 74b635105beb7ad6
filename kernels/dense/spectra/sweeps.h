// The reflectors that bulge chasing leaves on one side of a band matrix, and their application.
//
// Sweep s has a reflector at each position p, which acts on the `band` rows from s + 1 + p band on.
// Their product Q takes the sweeps in order.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/dense/spectra/merged_vectors.h"
#include "kernels/dense/workspace.h"

namespace hetd::dense {

// The reflectors of a group of sweeps at one position lie together, with the triangle that couples
// them, as cpu::BandLoops::reflect_strip reads them. Those that do not exist are zeros.
class Sweeps {
 public:
  Sweeps(ElementType type, int64_t order, int64_t band, Workspace& room);

  int64_t order() const { return order_; }
  int64_t band() const { return band_; }
  int64_t group() const { return group_; }
  int64_t PositionsOf(int64_t sweep) const { return CeilDiv(order_ - sweep - 1, band_); }
  const Tile& storage() const { return storage_; }

  // For a step that has the storage as an operand.
  template <typename T>
  T* Record(int64_t sweep, int64_t position) const {
    return reinterpret_cast<T*>(storage_.buffer->At(storage_.rect)) +
           (starts_[sweep / group_] + position) * group_ * (band_ + group_);
  }
  template <typename T>
  T* Reflector(int64_t sweep, int64_t position) const {
    return Record<T>(sweep, position) + sweep % group_ * band_;
  }
  template <typename T>
  T& Tau(int64_t sweep, int64_t position) const {
    return Record<T>(sweep, position)[group_ * band_ + sweep % group_ * (group_ + 1)];
  }

 private:
  int64_t order_, band_, group_;
  std::vector<int64_t> starts_;  // Each group's first record.
  Tile storage_;
};

// target = Q vectors, or its conjugate.
TaskStream ApplySweeps(const Sweeps* sweeps, const MergedVectors* vectors, bool conjugates,
                       Tile target, Workspace* room);

}  // namespace hetd::dense
