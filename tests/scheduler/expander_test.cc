// The expander, apart from the runtime that drives it.
#include "scheduler/graph/expander.h"

#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hetd::scheduler {
namespace {

TaskStream Nested(int depth, std::vector<int>* ended) {
  const absl::Cleanup note = [depth, ended] { ended->push_back(depth); };
  if (depth < 3) co_yield Group(Nested(depth + 1, ended));
  Call call;
  co_yield std::move(call);
}

TEST(ExpanderTest, UnfinishedStreamsEndFromTheInsideOut) {
  std::vector<int> ended;
  {
    Expander expander(Nested(1, &ended), Machine());
    ASSERT_NE(expander.Next(), nullptr);
    EXPECT_THAT(ended, testing::IsEmpty());
  }
  EXPECT_THAT(ended, testing::ElementsAre(3, 2, 1));
}

}  // namespace
}  // namespace hetd::scheduler
