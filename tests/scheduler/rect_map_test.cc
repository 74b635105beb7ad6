#include "scheduler/memory/rect_map.h"

#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace hetd::scheduler {
namespace {

int Pieces(RectMap<int>& map, const Rect& rect) {
  int count = 0;
  map.Update(rect, [&](const Rect&, int&) { ++count; });
  return count;
}

TEST(RectMapTest, AgreesWithAPlainArray) {
  constexpr int64_t kRows = 23, kCols = 17;
  std::mt19937 random(1);
  RectMap<int> map({0, 0, kRows, kCols}, 0);
  std::vector<int> plain(kRows * kCols);
  for (int step = 1; step <= 3000; ++step) {
    Rect rect{.row = static_cast<int64_t>(random() % kRows),
              .col = static_cast<int64_t>(random() % kCols)};
    if (step % 7 == 0) rect.row = 0;
    rect.rows = step % 7 == 0 ? kRows : 1 + random() % (kRows - rect.row);
    rect.cols = 1 + random() % (kCols - rect.col);
    const bool assigns = random() % 2 == 0;
    if (assigns) {
      map.Assign(rect, step, [](int) {});
    } else {
      int64_t covered = 0;
      map.Update(rect, [&](const Rect& part, int& value) {
        EXPECT_TRUE(rect.Contains(part));
        covered += part.size();
        ++value;
      });
      ASSERT_EQ(covered, rect.size());
    }
    for (int64_t i = 0; i < kRows * kCols; ++i) {
      if (rect.Contains({i % kRows, i / kRows, 1, 1})) plain[i] = assigns ? step : plain[i] + 1;
      ASSERT_EQ(map.At(i % kRows, i / kRows), plain[i]) << "step " << step;
    }
  }
}

TEST(RectMapTest, AssignmentRemovesTheCutsInsideIt) {
  const Rect all{0, 0, 64, 64};
  RectMap<int> map(all, 0);
  for (int64_t i = 0; i < 64; ++i) map.Assign({i / 8 * 8, i % 8 * 8, 8, 8}, 1, [](int) {});
  EXPECT_EQ(Pieces(map, all), 64);
  map.Assign({8, 0, 56, 8}, 2, [](int) {});
  EXPECT_EQ(Pieces(map, {0, 0, 64, 8}), 2);
  map.Assign(all, 3, [](int) {});
  EXPECT_EQ(Pieces(map, all), 1);
}

}  // namespace
}  // namespace hetd::scheduler
