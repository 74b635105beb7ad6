// A counted resource, such as memory or descriptors: a job's, within its user's, within the node's.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"

namespace hetd::limits {

// Thread-safe. Refusals are as shortage.h describes, and name the limit.
class Budget {
 public:
  static constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

  struct Refund {
    int64_t amount;
    void operator()(Budget* budget) const;
  };
  // Gives its amount back when it is destroyed.
  using Charge = std::unique_ptr<Budget, Refund>;

  // The node's, whose children are users and leave `reserve` to each other. `name` and `unit` are
  // for messages, and a null `unit` means bytes.
  Budget(const char* name, int64_t limit, double reserve = 0, const char* unit = nullptr)
      : root_(*this), name_(name), unit_(unit), reserve_(reserve), limit_(limit) {}
  // `parent` must outlive it.
  Budget(const char* name, int64_t limit, Budget& parent)
      : root_(parent.root_), parent_(&parent), name_(name), unit_(parent.unit_), limit_(limit) {}
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() { ReturnDeposit(); }

  // Refuses an amount that could never be granted: as OutOfRange if it is beyond the node. It is a
  // double, since such amounts overflow integers.
  absl::Status CheckPossible(double amount) const;

  absl::StatusOr<Charge> Take(int64_t amount);
  // From the parent, for what outlives this budget. The parent's other children can make a
  // shortage of it, but not too much.
  absl::StatusOr<Charge> TakeAbove(int64_t amount);
  // For what is in use whether or not there is room.
  Charge Force(int64_t amount);
  // `charge` is null or of this budget. After a refusal it is as it was.
  absl::Status Resize(Charge& charge, int64_t amount);
  // Moves a charge from its budget to that one's parent, which has counted it all along.
  static Charge HandUp(Charge charge);

  // Takes an amount from the budgets above, ahead of the calls of Take that will use it up.
  absl::Status Deposit(int64_t amount);
  void ReturnDeposit();

  // What has been taken stays.
  void set_limit(int64_t limit);
  int64_t limit() const;
  int64_t used() const;
  // What it could have if nobody else had any.
  int64_t capacity() const;

 private:
  // With the root's lock held.
  int64_t Capacity() const;
  absl::Status CheckRoom(int64_t amount) const;
  void Add(int64_t amount);

  std::string Format(double amount) const;

  Budget& root_;
  Budget* const parent_ = nullptr;
  const char* const name_;
  const char* const unit_;
  const double reserve_ = 0;

  mutable std::mutex mutex_;  // The root's guards the whole tree.
  int64_t limit_;
  int64_t used_ = 0;
  int64_t deposit_ = 0;
};

}  // namespace hetd::limits
