#include "scheduler/placement/fair_share.h"

#include <algorithm>

namespace hetd::scheduler {
namespace {

template <typename Contender>
Contender* LowestBidder(const std::vector<Contender*>& standings) {
  Contender* lowest = nullptr;
  for (Contender* standing : standings) {
    if (standing->given >= standing->wanted) continue;
    if (lowest == nullptr || standing->Bid() < lowest->Bid()) lowest = standing;
  }
  return lowest;
}

}  // namespace

void FairShare::Contender::CatchUp(double pace) { time = std::max(time, pace - kCredit / weight); }

std::vector<int> FairShare::Divide(int units, absl::Span<const Claim> claims) {
  std::vector<User*> users;
  std::vector<const Contender*> jobs;
  for (const Claim& claim : claims) {
    User& user = users_[claim.user];
    if (user.claimants.empty()) {
      users.push_back(&user);
      static_cast<Contender&>(user) = {.time = user.time, .weight = 0};
    }
    user.weight = std::max(user.weight, claim.user_weight);
    user.wanted += claim.wanted;
    user.held += claim.held;
    Contender& job = user.jobs[claim.job];
    job = {job.time, claim.job_weight, claim.wanted, claim.held};
    job.CatchUp(user.pace);
    jobs.push_back(user.claimants.emplace_back(&job));
  }
  for (User* user : users) user->CatchUp(pace_);

  for (; units > 0; --units) {
    User* user = LowestBidder(users);
    if (user == nullptr) break;
    Contender* job = LowestBidder(user->claimants);
    ++user->given;
    ++job->given;
    pace_ = std::max(pace_, user->time);
    user->pace = std::max(user->pace, job->time);
  }
  for (User* user : users) user->claimants.clear();
  std::vector<int> given(jobs.size());
  std::ranges::transform(jobs, given.begin(), &Contender::given);
  return given;
}

void FairShare::Charge(uint64_t user, uint64_t job, double seconds) {
  User& payer = users_[user];
  payer.time += seconds / payer.weight;
  Contender& spender = payer.jobs[job];
  spender.time += seconds / spender.weight;
}

void FairShare::Forget(uint64_t user, uint64_t job) { users_[user].jobs.erase(job); }

}  // namespace hetd::scheduler
