#include "scheduler/operation/autotuner.h"

#include <map>

#include "tests/scheduler/fake_device.h"
#include "tests/support/status_matchers.h"

namespace hetd::scheduler {
namespace {

using testing::ElementsAre;
using testing::Field;
using Verdict = Autotuner::Trial::Verdict;

struct Store final : TuningStore {
  std::optional<std::string> Find(const std::string& key) const override {
    return texts.contains(key) ? std::optional(texts[key]) : std::nullopt;
  }
  void Put(const std::string& key, const std::string& text) const override { texts[key] = text; }

  mutable std::map<std::string, std::string> texts;
};

// The first value is wrong, the second cannot run, and the third writes nothing. Only the last
// works.
struct Picky final : TuningProblem {
  absl::Status Run(const Tuning& tuning) override {
    if (tuning[0] == 1) return absl::InvalidArgumentError("too much local memory");
    if (tuning[0] != 2) is_right = tuning[0] == 3;
    return absl::OkStatus();
  }
  absl::StatusOr<bool> TakeResult() override { return std::exchange(is_right, false); }
  int64_t items() const override { return 1; }

  bool is_right = true;
};

class AutotunerTest : public testing::Test {
 protected:
  test::FakeDevice device_{{.name = "fake0", .backend = "fake"}};
  const std::unique_ptr<Queue> queue_ = device_.CreateQueue().value();
  const Launch launch_{{}, {}, device_, *queue_};
  int searches_ = 0;
  std::vector<std::string> values_ = {"wrong", "broken", "idle", "good"};
  const Tunable tunable_{"picky", false,
                         [this](const DeviceInfo&) { return std::vector<Knob>{{"way", values_}}; },
                         [this](const Launch&) {
                           ++searches_;
                           return std::make_unique<Picky>();
                         }};
  Store store_;
};

TEST_F(AutotunerTest, ALargeUseSearchesOnceAndOnlyARightVariantWins) {
  Autotuner tuner(&store_);
  EXPECT_THAT(tuner.Choose(tunable_, launch_, /*is_large=*/false).value(), ElementsAre(0));
  EXPECT_THAT(tuner.Choose(tunable_, launch_, /*is_large=*/true).value(), ElementsAre(3));
  const auto is = [](Verdict verdict) { return Field(&Autotuner::Trial::verdict, verdict); };
  EXPECT_THAT(tuner.Trials(tunable_, device_),
              ElementsAre(is(Verdict::kWrong), is(Verdict::kFailed), is(Verdict::kWrong),
                          is(Verdict::kChosen)));
  EXPECT_THAT(Autotuner(&store_).Choose(tunable_, launch_, false).value(), ElementsAre(3));
  EXPECT_EQ(searches_, 1);
}

TEST_F(AutotunerTest, ADamagedWinnerIsSoughtAgain) {
  ASSERT_OK(Autotuner(&store_).Search(tunable_, launch_, 0));
  store_.texts.begin()->second = "way=gone";
  EXPECT_THAT(Autotuner(&store_).Choose(tunable_, launch_, true).value(), ElementsAre(3));
  EXPECT_EQ(searches_, 2);
}

TEST_F(AutotunerTest, ItFailsIfNoVariantWorks) {
  values_.pop_back();
  EXPECT_THAT(Autotuner(&store_).Choose(tunable_, launch_, true),
              test::FailsWith(absl::StatusCode::kInvalidArgument, "no variant of picky works"));
  EXPECT_TRUE(store_.texts.empty());
}

}  // namespace
}  // namespace hetd::scheduler
