// Dividing one resource, such as a node's cores, among users and then among each user's jobs. Pure,
// like every policy.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/types/span.h"

namespace hetd::scheduler {

// Users and jobs each have a virtual time: what they have used, over their weight. Units go to
// those that are furthest behind, so shares are exact over time even with more jobs than units.
class FairShare {
 public:
  struct Claim {
    uint64_t user;
    uint64_t job;
    double user_weight = 1;  // Of a user's claims, the greatest counts.
    double job_weight = 1;
    int wanted = 0;  // The units that it could use.
    int held = 0;    // Those that it has now.
  };

  // A holder keeps a unit until it is this many seconds ahead, so that units change hands seldom.
  static constexpr double kSlice = 0.03;
  // The most seconds of use that idling can save up. It is what lets a short request in at once.
  static constexpr double kCredit = 0.2;

  // The units for each claim. None is left over while a claim wants more.
  std::vector<int> Divide(int units, absl::Span<const Claim> claims);
  // In seconds of one unit.
  void Charge(uint64_t user, uint64_t job, double seconds);
  void Forget(uint64_t user, uint64_t job);

 private:
  struct Contender {
    // What its time would be with one more unit for a slice.
    double Bid() const { return time + (given + (given < held ? 0 : 1)) * kSlice / weight; }
    void CatchUp(double pace);

    double time = 0;
    double weight = 1;
    int wanted = 0;
    int held = 0;
    int given = 0;
  };
  struct User : Contender {
    std::map<uint64_t, Contender> jobs;
    double pace = 0;  // Among its jobs, as `pace_` is among users.
    std::vector<Contender*> claimants;
  };

  std::map<uint64_t, User> users_;
  double pace_ = 0;  // The latest time at which a unit has been given.
};

}  // namespace hetd::scheduler
