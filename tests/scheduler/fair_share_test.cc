#include "scheduler/fair_share.h"

#include <vector>

#include "gtest/gtest.h"

namespace hetd::scheduler {
namespace {

TEST(EvenShareTest, CoversEveryCoreEvenly) {
  for (const int cores : {1, 2, 7, 112}) {
    for (int jobs = 1; jobs <= 130; ++jobs) {
      std::vector<int> tenants(cores);
      for (int job = 0; job < jobs; ++job) {
        const CoreRange share = EvenShare(cores, jobs, job);
        ASSERT_GE(share.count, std::max(cores / jobs, 1));
        ASSERT_LE(share.count, (cores + jobs - 1) / jobs);
        for (int i = 0; i < share.count; ++i) ++tenants.at(share.first + i);
      }
      for (const int count : tenants) {
        ASSERT_GE(count, std::max(jobs / cores, 1));
        ASSERT_LE(count, (jobs + cores - 1) / cores);
      }
    }
  }
}

}  // namespace
}  // namespace hetd::scheduler
