#include "scheduler/simulator/virtual_gang.h"

#include <utility>

namespace hetd::simulator {

VirtualGang::VirtualGang(VirtualClock& clock, int size, Seconds seconds, OnEnd on_end)
    : clock_(clock), size_(size), seconds_(std::move(seconds)), on_end_(std::move(on_end)) {}

std::shared_ptr<VirtualGang> VirtualGang::Start(VirtualClock& clock, int size, Seconds seconds,
                                                OnEnd on_end) {
  std::shared_ptr<VirtualGang> gang(
      new VirtualGang(clock, size, std::move(seconds), std::move(on_end)));
  gang->PlanEnd(1);
  return gang;
}

void VirtualGang::Join(int worker) {
  followers_.push_back(worker);
  sum_of_arrivals_ += clock_.now();
  PlanEnd((end_ - clock_.now()) / seconds_(static_cast<int>(followers_.size())));
}

void VirtualGang::PlanEnd(double part_left) {
  end_ = clock_.now() + part_left * seconds_(static_cast<int>(followers_.size()) + 1);
  clock_.At(end_, [gang = shared_from_this(), followers = followers_.size()] {
    if (gang->followers_.size() != followers) return;  // It has been planned anew.
    gang->has_ended_ = true;
    gang->on_end_(gang->followers_,
                  gang->end_ * static_cast<double>(followers) - gang->sum_of_arrivals_);
  });
}

}  // namespace hetd::simulator
