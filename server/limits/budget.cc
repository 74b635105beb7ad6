#include "server/limits/budget.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "server/limits/reserve.h"
#include "server/limits/shortage.h"

namespace hetd::limits {
namespace {

constexpr char kLessReserve[] = ", less the reserve for other users,";

}  // namespace

void Budget::Refund::operator()(Budget* budget) const {
  const std::lock_guard lock(budget->root_.mutex_);
  budget->Add(-amount);
}

std::string Budget::Format(double amount) const {
  return unit_ == nullptr ? ByteCount(amount)
                          : absl::StrCat(static_cast<int64_t>(amount), " ", unit_);
}

int64_t Budget::Capacity() const {
  if (parent_ == nullptr) return RoomFor(0, {limit_, limit_}, reserve_);
  return std::min(limit_, parent_->Capacity());
}

void Budget::Add(int64_t amount) {
  for (Budget* level = this; level != nullptr; level = level->parent_) level->used_ += amount;
}

absl::Status Budget::CheckPossible(double amount) const {
  const std::lock_guard lock(root_.mutex_);
  const auto beyond = [&](const Budget& level, const char* aside, int64_t most) {
    return absl::StrCat(Format(amount), " are needed, and ", level.name_, aside, " is ",
                        Format(static_cast<double>(most)));
  };
  // A quota is a refusal, where a size beyond the node is a mistake.
  if (amount > static_cast<double>(root_.limit_) || amount >= 0x1p62)
    return absl::OutOfRangeError(beyond(root_, "", root_.limit_));
  for (const Budget* level = this; level != &root_; level = level->parent_) {
    if (amount > static_cast<double>(level->limit_))
      return TooMuchError(beyond(*level, "", level->limit_));
  }
  if (amount <= static_cast<double>(root_.Capacity())) return absl::OkStatus();
  return TooMuchError(beyond(root_, kLessReserve, root_.Capacity()));
}

absl::Status Budget::CheckRoom(int64_t amount) const {
  int64_t held = 0;  // By the level below.
  for (const Budget* level = this; level != nullptr; level = level->parent_) {
    const int64_t deposit = level == this ? 0 : deposit_;
    const int64_t free = level->limit_ - level->used_;
    const int64_t room = RoomFor(held, {free, level->limit_}, level->reserve_);
    held = level->used_;
    if (amount - deposit <= std::max<int64_t>(room, 0)) continue;
    const std::string message =
        absl::StrCat(Format(static_cast<double>(amount)), " are needed, and ", level->name_,
                     room < free ? kLessReserve : "", " has ",
                     Format(static_cast<double>(std::max<int64_t>(room, 0) + deposit)), " left");
    return amount > Capacity() - used_ ? TooMuchError(message)
                                       : absl::ResourceExhaustedError(message);
  }
  return absl::OkStatus();
}

absl::StatusOr<Budget::Charge> Budget::Take(int64_t amount) {
  Charge charge;
  HETD_RETURN_IF_ERROR(Resize(charge, amount));
  return charge;
}

absl::StatusOr<Budget::Charge> Budget::TakeAbove(int64_t amount) {
  absl::StatusOr<Charge> charge = parent_->Take(amount);
  if (charge.ok() || amount > parent_->capacity() - used()) return charge;
  return absl::ResourceExhaustedError(charge.status().message());
}

Budget::Charge Budget::Force(int64_t amount) {
  const std::lock_guard lock(root_.mutex_);
  Add(amount);
  return {this, {amount}};
}

absl::Status Budget::Resize(Charge& charge, int64_t amount) {
  const int64_t more = amount - (charge == nullptr ? 0 : charge.get_deleter().amount);
  const std::lock_guard lock(root_.mutex_);
  if (more > 0) HETD_RETURN_IF_ERROR(CheckRoom(more));
  if (const int64_t paid = std::min(more, deposit_); paid > 0) {
    deposit_ -= paid;
    parent_->Add(-paid);
  }
  Add(more);
  if (charge == nullptr) charge.reset(this);
  charge.get_deleter().amount = amount;
  return absl::OkStatus();
}

Budget::Charge Budget::HandUp(Charge charge) {
  const Refund refund = charge.get_deleter();
  Budget* const budget = charge.release();
  const std::lock_guard lock(budget->root_.mutex_);
  budget->used_ -= refund.amount;
  return {budget->parent_, refund};
}

absl::Status Budget::Deposit(int64_t amount) {
  ReturnDeposit();
  const std::lock_guard lock(root_.mutex_);
  HETD_RETURN_IF_ERROR(CheckRoom(amount));
  deposit_ = amount;
  parent_->Add(amount);
  return absl::OkStatus();
}

void Budget::ReturnDeposit() {
  const std::lock_guard lock(root_.mutex_);
  if (deposit_ > 0) parent_->Add(-std::exchange(deposit_, 0));
}

void Budget::set_limit(int64_t limit) {
  const std::lock_guard lock(root_.mutex_);
  limit_ = limit;
}

int64_t Budget::limit() const {
  const std::lock_guard lock(root_.mutex_);
  return limit_;
}

int64_t Budget::used() const {
  const std::lock_guard lock(root_.mutex_);
  return used_;
}

int64_t Budget::capacity() const {
  const std::lock_guard lock(root_.mutex_);
  return Capacity();
}

}  // namespace hetd::limits
