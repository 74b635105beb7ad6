// How an executor chooses among made-up back ends' devices and memory modes.
#include "server/executor/devices.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "kernels/backends/memory_mode.h"
#include "tests/scheduler/fake_device.h"
#include "tests/support/status_matchers.h"

namespace hetd::executor {
namespace {

using absl::StatusCode;
using scheduler::MemoryMode;
using test::FailsWith;
using testing::ElementsAre;
using enum MemoryMode;

backends::Devices DevicesAt(const std::string& backend, const std::vector<std::string>& addresses) {
  backends::Devices devices;
  for (const std::string& address : addresses) {
    devices.push_back(std::make_unique<test::FakeDevice>(
        scheduler::DeviceInfo{.name = absl::StrCat(backend, devices.size()),
                              .backend = backend,
                              .pci_address = address,
                              .memory_modes = {kCopy, kInPlace, kFineSvm}}));
  }
  return devices;
}

using Found = absl::StatusOr<backends::Devices>;

class DiscoverTest : public testing::Test {
 protected:
  DiscoverTest() { launch_.set_probe(true); }

  // Each device as "name mode", in order.
  std::vector<std::string> Devices() {
    const Discovery found = Discover(launch_, built_).value();
    std::vector<std::string> devices;
    for (const auto& device : found.devices) {
      EXPECT_EQ(found.inventory.devices(devices.size()).name(), device->info().name);
      devices.push_back(
          absl::StrCat(device->info().name, " ", backends::NameOf(device->info().memory_mode)));
    }
    return devices;
  }

  // The next discovery is a job's.
  void FinishProbe() {
    internal::Launch job;
    *job.mutable_inventory() = Discover(launch_, built_).value().inventory;
    launch_ = job;
  }

  // The native devices are the two halves of one GPU.
  std::vector<backends::Backend> built_ = {
      {.name = "generic",
       .discover = [](const auto&) -> Found {
         return DevicesAt("generic", {"0000:3b:00.0", "0000:af:00.0", ""});
       },
       .is_generic = true},
      {.name = "native", .discover = [](const auto&) -> Found {
         return DevicesAt("native", {"0000:3b:00.0", "0000:3b:00.0", ""});
       }}};
  internal::Launch launch_;
};

TEST_F(DiscoverTest, OneDeviceAppearsOnceAndJobsFindTheSame) {
  (*launch_.mutable_memory_modes())["native"] = "in-place";
  (*launch_.mutable_memory_modes())["native1"] = "fine-svm";
  const auto expected = ElementsAre("generic1 copy", "generic2 copy", "native0 in-place",
                                    "native1 fine-svm", "native2 in-place");
  EXPECT_THAT(Devices(), expected);
  FinishProbe();
  EXPECT_THAT(Devices(), expected);
  ASSERT_EQ(launch_.inventory().unavailable_size(), 1);
  EXPECT_EQ(launch_.inventory().unavailable(0).reason(), "generic0 is the same device as native0");
}

TEST_F(DiscoverTest, AnAddressWithoutItsDomainMatchesInAny) {
  built_[0].discover = [](const auto&) -> Found {
    return DevicesAt("generic", {"02:00.0", "02:00.0", "03:00.0", "0000:02:00.0"});
  };
  built_[1].discover = [](const auto&) -> Found {
    return DevicesAt("native", {"0001:02:00.0", "10000:02:00.0"});
  };
  EXPECT_THAT(Devices(),
              ElementsAre("generic2 copy", "generic3 copy", testing::StartsWith("native0"),
                          testing::StartsWith("native1")));
}

TEST_F(DiscoverTest, TheGenericViewServesWhenTheNativeOneIsLeftOut) {
  launch_.add_backends("generic");
  EXPECT_THAT(Devices(), ElementsAre("generic0 copy", "generic1 copy", "generic2 copy"));
}

TEST_F(DiscoverTest, AModeThatTheDeviceLacksIsRefused) {
  (*launch_.mutable_memory_modes())["native1"] = "coarse-svm";
  EXPECT_THAT(
      Discover(launch_, built_),
      FailsWith(StatusCode::kInvalidArgument,
                "native1 has no memory mode \"coarse-svm\"; it has copy, in-place, fine-svm"));
}

TEST_F(DiscoverTest, ADeviceThatHasGoneKeepsItsPlaceAndRunsNothing) {
  FinishProbe();
  built_[1].discover = [](const auto&) -> Found { return DevicesAt("native", {"0000:5e:00.0"}); };
  const auto use_native0 = [&] {
    return Discover(launch_, built_).value().devices.at(2)->CreateQueue().status();
  };
  EXPECT_THAT(use_native0(), FailsWith(StatusCode::kAborted, "native0 was missing"));
  built_[1].discover = [](const auto&) -> Found {
    return absl::InternalError("it fell off the bus");
  };
  EXPECT_THAT(use_native0(), FailsWith(StatusCode::kAborted, "fell off the bus"));
}

TEST_F(DiscoverTest, ADiagnosisSetsAsideDevicesThatRunNoKernel) {
  launch_.set_diagnose(true);
  launch_.add_backends("native");
  const v1::Inventory inventory = Discover(launch_, built_).value().inventory;
  EXPECT_EQ(inventory.devices_size(), 0);
  ASSERT_EQ(inventory.unavailable_size(), 4);
  EXPECT_EQ(inventory.unavailable(1).device(), "native0");
  EXPECT_EQ(inventory.unavailable(1).cause(), v1::UnavailableBackend::CAUSE_DRIVER);
}

TEST(ChooseMemoryModeTest, TakesAClearWinnerAndOtherwiseTheSimplest) {
  // A mode with no time fails.
  const auto chosen = [](const std::map<MemoryMode, double>& seconds) {
    const auto device = std::move(DevicesAt("any", {""}).front());
    backends::ChooseMemoryMode(*device,
                               [&](scheduler::Device& tried) -> absl::StatusOr<absl::Duration> {
                                 const auto found = seconds.find(tried.info().memory_mode);
                                 if (found == seconds.end()) return absl::InternalError("broken");
                                 return absl::Seconds(found->second);
                               });
    return device->info().memory_mode;
  };
  EXPECT_EQ(chosen({{kCopy, 1}, {kInPlace, 6}, {kFineSvm, 0.9}}), kCopy);
  EXPECT_EQ(chosen({{kCopy, 1}, {kInPlace, 1.1}, {kFineSvm, 0.9}}), kInPlace);
  EXPECT_EQ(chosen({{kCopy, 1}, {kFineSvm, 0.5}}), kFineSvm);
  EXPECT_EQ(chosen({{kInPlace, 100}}), kInPlace);
  EXPECT_EQ(chosen({}), kCopy);
}

}  // namespace
}  // namespace hetd::executor
