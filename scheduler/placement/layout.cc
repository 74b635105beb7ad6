#include "scheduler/placement/layout.h"

#include <algorithm>

#include "scheduler/placement/cost_model.h"

namespace hetd::scheduler {

namespace {

// With fewer rows of blocks the critical path decides, and a grid only adds copies to it.
constexpr int64_t kMinRowsEach = 12;

}  // namespace

Layout::Layout(const Machine& machine, ElementType type, int64_t rows, int64_t cols) {
  const auto speed = [&](int device) {
    const Rates& rates = machine.model->rates(device);
    return NeedsF64(type) ? rates.f64_flops : rates.f32_flops;
  };
  for (const int device : Each(machine.usable & machine.model->accelerators())) {
    devices_.push_back(device);
  }
  const int count = static_cast<int>(devices_.size());
  if (count < 2) return;
  for (int height = 2; height * height <= count && kMinRowsEach * height <= rows; ++height) {
    if (count % height == 0) height_ = height;
  }

  // From the last column, since a factorisation's work ends up there.
  std::vector<double> each(count / height_);
  for (int i = 0; i < count; ++i)
    each[i / height_] = std::max(each[i / height_], 1 / speed(devices_[i]));
  std::vector<double> loads = each;
  columns_.resize(cols);
  for (int64_t col = cols; col-- > 0;) {
    columns_[col] = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[columns_[col]] += each[columns_[col]];
  }
}

Call Layout::At(int64_t row, int64_t col, Call call) const {
  if (!columns_.empty()) call.order.home = devices_[columns_[col] * height_ + row % height_];
  return call;
}

}  // namespace hetd::scheduler
