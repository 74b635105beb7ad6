#include "scheduler/placement/policy.h"

#include <algorithm>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace hetd::scheduler {
namespace {

using Offers = absl::Span<const Offer>;

template <typename Cost>
const Offer& Least(Offers offers, Cost cost) {
  return *std::ranges::min_element(offers, {}, cost);
}

// The earliest finish, with two surcharges for what a task's own finish does not show.
class EarliestFinish final : public Policy {
 public:
  std::string_view name() const override { return "earliest-finish"; }
  bool predicts() const override { return true; }
  const Offer& Choose(const Call& call, Offers offers) override {
    return Least(offers, [&](const Offer& offer) {
      // The tasks after it on the critical path may have to bring its result back.
      if (offer.is_critical) return offer.finish() + offer.transfer;
      // Busy devices that trade tiles gain nothing, and fill the links. In simulations of LU, the
      // copies fall as this grows, and the time with them.
      constexpr double kForChurn = 40;
      const bool is_churn = offer.has_queue && offer.device != call.order.home;
      return offer.finish() + (is_churn ? kForChurn * offer.migration : 0);
    });
  }
};

class FirstFree final : public Policy {
 public:
  std::string_view name() const override { return "first-free"; }
  bool assigns() const override { return false; }
  const Offer& Choose(const Call&, Offers offers) override { return offers.front(); }
};

class ShortestQueue final : public Policy {
 public:
  std::string_view name() const override { return "shortest-queue"; }
  const Offer& Choose(const Call&, Offers offers) override { return Least(offers, &Offer::tasks); }
};

class RoundRobin final : public Policy {
 public:
  std::string_view name() const override { return "round-robin"; }
  const Offer& Choose(const Call&, Offers offers) override {
    return offers[turn_++ % offers.size()];
  }

 private:
  size_t turn_ = 0;
};

class Random final : public Policy {
 public:
  std::string_view name() const override { return "random"; }
  const Offer& Choose(const Call&, Offers offers) override {
    return offers[generator_() % offers.size()];
  }

 private:
  std::minstd_rand generator_;  // With its default seed, so that a simulation repeats.
};

// Where the fewest bytes are missing.
class Locality final : public Policy {
 public:
  std::string_view name() const override { return "locality"; }
  const Offer& Choose(const Call&, Offers offers) override {
    return Least(offers, [](const Offer& o) { return std::pair(o.missing_bytes, o.tasks); });
  }
};

// The shortest queue among the devices that run the kernel about as fast as any.
class Profile final : public Policy {
 public:
  std::string_view name() const override { return "profile"; }
  const Offer& Choose(const Call&, Offers offers) override {
    const double limit = 1.1 * Least(offers, &Offer::run).run;
    return Least(offers, [limit](const Offer& o) { return std::pair(o.run > limit, o.tasks); });
  }
};

// The tile that a task writes decides, as in ScaLAPACK: square tiles are dealt to a grid of devices
// that is as square as can be, and block columns to the devices in turn.
class BlockCyclic final : public Policy {
 public:
  std::string_view name() const override { return "block-cyclic"; }
  const Offer& Choose(const Call& call, Offers offers) override {
    if (call.operands.empty()) return offers.front();
    const Rect& rect = std::ranges::max_element(call.operands, {}, [](const Operand& operand) {
                         return std::pair(Writes(operand.access), operand.tile.bytes());
                       })->tile.rect;
    const size_t count = offers.size();
    size_t rows = 1;
    for (size_t i = 2; i * i <= count; ++i) rows = count % i == 0 ? i : rows;
    if (rect.cols == 1) rows = count;
    if (rect.cols > 1 && (rect.rows > rect.cols || call.operands.front().tile.rect.rows >
                                                       call.operands.front().tile.rect.cols)) {
      rows = 1;
    }
    return offers[rect.row / rect.rows % rows + rect.col / rect.cols % (count / rows) * rows];
  }
};

}  // namespace

double Offer::finish() const {
  return std::max(wait, transfer > 0 ? link_wait + transfer : 0) + run;
}

Policies::Policies() {
  all_.push_back(std::make_unique<EarliestFinish>());
  all_.push_back(std::make_unique<FirstFree>());
  all_.push_back(std::make_unique<ShortestQueue>());
  all_.push_back(std::make_unique<RoundRobin>());
  all_.push_back(std::make_unique<Random>());
  all_.push_back(std::make_unique<Locality>());
  all_.push_back(std::make_unique<Profile>());
  all_.push_back(std::make_unique<BlockCyclic>());
}

absl::StatusOr<Policy*> Policies::Find(std::string_view name) const {
  if (name.empty()) return &usual();
  for (const auto& policy : all_) {
    if (policy->name() == name) return policy.get();
  }
  constexpr size_t kMaxQuoted = 64;
  std::string message = absl::StrCat("there is no policy ",
                                     Quoted(std::string(name), '"', kMaxQuoted), "; there are");
  for (const auto& policy : all_) {
    absl::StrAppend(&message, policy == all_.front() ? " " : ", ", std::string(policy->name()));
  }
  return absl::InvalidArgumentError(message);
}

}  // namespace hetd::scheduler
