#include "server/executor/model_store.h"

#include <ctime>

#include "base/digest.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "scheduler/operation/kernel.h"
#include "server/messages/model.h"
#include "tests/scheduler/fake_device.h"
#include "tests/support/files.h"

namespace hetd::executor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ModelStoreTest : public testing::Test {
 protected:
  // A job, from its start.
  struct Job {
    Job(const ModelStoreTest& test, scheduler::Device* device)
        : store(test.folder_.path(), test.inventory_), model({device}, store.knowledge()) {}

    double Seconds(const char* kernel) {
      return model.Seconds(model.Of({.name = kernel}), kWork, 0);
    }
    void Compute(const char* kernel, double seconds) {
      for (int i = 0; i < 5; ++i) model.Learn(model.Of({.name = kernel}), kWork, 0, seconds);
      store.SaveIfDue(model);
    }

    ModelStore store;
    scheduler::CostModel model;
  };

  static constexpr scheduler::Work kWork{.flops = 1e9};

  ModelStoreTest() {
    inventory_.add_devices()->set_name("fake0");
    SetSpeed(1e9);
  }
  void SetSpeed(double flops) {
    *inventory_.mutable_devices(0)->mutable_rates() = messages::ToWire({.f32_flops = flops});
  }
  Job Start() { return {*this, &device_}; }
  void Store(const v1::Model& model) const {
    const std::string body = model.SerializeAsString();
    test::WriteFile(path_, "hetd-model 1\n" + Digest(body) + body);
  }

  test::TemporaryDirectory folder_;
  const std::string path_ = folder_ / "cost-model";
  v1::Inventory inventory_;
  test::FakeDevice device_{{}};
};

TEST_F(ModelStoreTest, JobsThatOverlapBothLeaveTheirLessons) {
  Job first = Start(), second = Start();
  first.Compute("a", 2);
  second.Compute("b", 3);
  Job third = Start();
  EXPECT_NEAR(third.Seconds("a"), 2, 1e-3);
  EXPECT_NEAR(third.Seconds("b"), 3, 1e-3);
  EXPECT_THAT(third.store.TakeWarnings(), ElementsAre());
}

TEST_F(ModelStoreTest, ANoisyProbeChangesNothingAndAnotherDeviceStartsAfresh) {
  Start().Compute("a", 2);
  SetSpeed(1.2e9);
  EXPECT_EQ(Start().model.rates(0).f32_flops, 1e9);
  EXPECT_NEAR(Start().Seconds("a"), 2, 1e-3);
  inventory_.mutable_devices(0)->set_model("new");
  EXPECT_NEAR(Start().Seconds("a"), 1 / 1.2, 1e-3);
}

TEST_F(ModelStoreTest, WhatAStoredModelLacksComesFromTheProbe) {
  Start().Compute("a", 2);
  *inventory_.mutable_devices(0)->mutable_rates() =
      messages::ToWire({.f32_flops = 1.2e9, .core = scheduler::CoreCosts{.fork_seconds = 3e-7}});
  Job job = Start();
  EXPECT_THAT(job.store.TakeWarnings(), ElementsAre());
  EXPECT_EQ(job.model.rates(0).f32_flops, 1e9);
  EXPECT_EQ(job.model.rates(0).core.value_or(scheduler::CoreCosts()).fork_seconds, 3e-7);
  EXPECT_NEAR(job.Seconds("a"), 2, 1e-3);
}

TEST_F(ModelStoreTest, AnAcceleratorIsForgivenAfterAnHour) {
  Job job = Start();
  job.Compute("slow", 9);
  job.Compute("fast", 0.5);
  v1::Model old = job.store.Current(job.model);
  for (auto& lesson : *old.mutable_lessons()) lesson.set_unix_seconds(std::time(nullptr) - 4000);
  Store(old);
  EXPECT_NEAR(Start().Seconds("slow"), 1, 1e-3);
  EXPECT_NEAR(Start().Seconds("fast"), 0.5, 1e-3);
}

TEST_F(ModelStoreTest, ADamagedFileIsSetAside) {
  Job job = Start();
  job.Compute("a", 2);
  const std::string sound = test::ReadFile(path_);
  std::string flipped = sound;
  flipped[sound.size() - 9] ^= 1;
  v1::Model absurd = job.store.Current(job.model);
  absurd.mutable_lessons(0)->mutable_classes(0)->set_octave(99);
  Store(absurd);
  for (const std::string& bytes :
       {test::ReadFile(path_), flipped, sound.substr(0, 20), std::string(), std::string("hello")}) {
    test::WriteFile(path_, bytes);
    Job next = Start();
    EXPECT_THAT(next.store.TakeWarnings(), ElementsAre(HasSubstr("set aside")));
    EXPECT_NEAR(next.Seconds("a"), 1, 1e-3);
    EXPECT_EQ(test::ReadFile(path_ + ".damaged"), bytes);
    EXPECT_THAT(Start().store.TakeWarnings(), ElementsAre());
  }
}

TEST_F(ModelStoreTest, ALaterVersionIsLeftAlone) {
  test::WriteFile(path_, "hetd-model 2\nwho knows");
  Job job = Start();
  job.Compute("a", 2);
  EXPECT_THAT(job.store.TakeWarnings(), ElementsAre(HasSubstr("version 2")));
  EXPECT_EQ(test::ReadFile(path_), "hetd-model 2\nwho knows");
}

}  // namespace
}  // namespace hetd::executor
