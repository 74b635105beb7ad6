// The lane's ways to sleep and to wake, in every order of their steps. These are the product's own
// classes, over a model of the futex. Each case also breaks its protocol, to show that the search
// would find a lost wake-up.
#include <functional>
#include <optional>
#include <utility>

#include "base/bell.h"
#include "gtest/gtest.h"
#include "proto/lane/lookout.h"
#include "proto/lane/room.h"
#include "tests/server/interleavings.h"
#include "tests/support/tier.h"

namespace hetd::test {
namespace {

using Word = ModelFutex::Word;
using ModelBell = BasicBell<ModelFutex>;
using ModelLookout = lane::BasicLookout<ModelFutex>;

bool AllEnded(bool have_all_ended) { return have_all_ended; }

Round Times(uint32_t times, std::function<void()> body) {
  return [times, body = std::move(body)](uint32_t done) {
    body();
    return done + 1 < times ? std::optional(done + 1) : std::nullopt;
  };
}

// Until `body` returns true.
Round Until(std::function<bool()> body) {
  return [body = std::move(body)](uint32_t) { return body() ? std::nullopt : std::optional(0U); };
}

Round ForEver(const std::function<void()>& body) {
  return Until([body] { return body(), false; });
}

void ExpectSoundUnlessBroken(const std::function<Exploration(bool is_broken)>& explore) {
  const Exploration sound = explore(false);
  EXPECT_EQ(sound.bad_ends, 0);
  testing::Test::RecordProperty("states", static_cast<int>(sound.states));
  EXPECT_GT(explore(true).bad_ends, 0);
}

TEST(WakeupsTest, ASleeperGetsTheWorkOfEveryProducer) {
  ExpectSoundUnlessBroken([](bool is_broken) {
    ModelBell bell;
    Word published;
    const Round producer = Times(2, [&] {
      published.add(1);
      bell.Ring();
    });
    const Round sleeper = Until([&] {
      const uint32_t seen = published.load();
      if (seen < 4) bell.Sleep([&] { return !is_broken && published.load() != seen; });
      return seen == 4;
    });
    return Explore({producer, producer, sleeper}, AllEnded);
  });
}

// As a client does: first on its bell until a timeout, and then on its stream.
TEST(WakeupsTest, AClientOnItsStreamIsToldOfEveryAnswer) {
  ExpectSoundUnlessBroken([](bool is_broken) {
    ModelBell bell;
    Word answers, notices;
    const Round worker = Times(1, [&] {
      answers.add(1);
      if (bell.Ring() != ModelBell::kElsewhere) return;
      notices.add(1);
      ModelFutex::Wake(notices);
    });
    const auto await_stream = [&] {
      while (notices.exchange(0) == 0) ModelFutex::Wait(notices, 0);
    };
    const Round client = Until([&] {
      const uint32_t seen = answers.load();
      if (seen == 2) return true;
      const auto has_news = [&] { return answers.load() != seen; };
      bell.Sleep(has_news, /*seconds=*/1);
      if (!has_news()) bell.WaitElsewhere([&] { return !is_broken && has_news(); }, await_stream);
      return false;
    });
    return Explore({worker, worker, client}, AllEnded);
  });
}

// The requests of a lane, and the threads that may serve them.
struct Requests {
  Round Client(ModelBell* worker = nullptr) {
    return Times(3, [this, worker] {
      unread.store(1);
      lookout.Announce(worker);
    });
  }
  auto has_any() const {
    return [this] { return unread.load() != 0; };
  }
  void ServeIf(bool may) const {
    if (may && has_any()()) unread.store(0);
  }
  Round StandbyWithoutClock() {
    return ForEver([this] {
      ServeIf(lookout.holder() == ModelLookout::kVacant);
      lookout.Sleep(has_any(), [] { return false; }, Futex::kForever);
    });
  }
  auto are_served() const {
    return [this](bool) { return !has_any()(); };
  }

  ModelLookout lookout;
  Word unread;
};

TEST(WakeupsTest, NoRequestIsLostAsLookoutsComeAndGo) {
  ExpectSoundUnlessBroken([](bool is_broken) {
    Requests lane;
    const auto worker = [&](uint32_t badge) {
      return Times(IsExhaustive() ? 1 : 2, [&, badge] {
        lane.ServeIf(lane.lookout.Take(badge));
        lane.lookout.Leave(badge, [&] { return !is_broken && lane.has_any()(); });
      });
    };
    std::vector threads = {lane.Client(), lane.StandbyWithoutClock(), worker(1)};
    if (IsExhaustive()) threads.push_back(worker(2));
    return Explore(threads, lane.are_served());
  });
}

// As one does that has lost its lease, or finds a task.
TEST(WakeupsTest, AWorkerThatIsWokenForARequestPassesItOn) {
  ExpectSoundUnlessBroken([](bool is_broken) {
    Requests lane;
    ModelBell bell;
    const Round worker = ForEver([&] {
      bell.Sleep([] { return false; });
      if (!is_broken) lane.lookout.PassOn(lane.has_any());
    });
    return Explore({lane.Client(&bell), lane.StandbyWithoutClock(), worker}, lane.are_served());
  });
}

TEST(WakeupsTest, AClientThatInsistsIsServedWhateverWasPromised) {
  ExpectSoundUnlessBroken([](bool is_broken) {
    Requests lane;
    const Round client = [&](uint32_t has_promise) -> std::optional<uint32_t> {
      if (has_promise == 0) return lane.lookout.holder() == ModelLookout::kPromised ? 1 : 0;
      lane.unread.store(1);
      lane.lookout.Announce();
      if (!is_broken) lane.lookout.Insist();
      return std::nullopt;
    };
    const Round worker = Times(1, [&] {
      if (lane.lookout.Take(1)) lane.lookout.Promise(1);
    });
    return Explore({client, lane.StandbyWithoutClock(), worker}, lane.are_served());
  });
}

TEST(WakeupsTest, TheStandbyTakesOverFromALookoutThatNeverComesBack) {
  ExpectSoundUnlessBroken([](bool is_broken) {
    Requests lane;
    lane::BasicStandbyClock<ModelFutex> clock(lane.lookout);
    const Round worker = Times(1, [&] {
      if (lane.lookout.Take(1) && !is_broken) clock.NoteActivity();
    });
    // Every round with a running clock is a tick.
    const Round standby = [&](uint32_t was_ticking) {
      lane.ServeIf(lane.lookout.holder() == ModelLookout::kVacant);
      bool is_ticking = was_ticking != 0;
      if (clock.StartIfCalled()) {
        is_ticking = true;
      } else if (is_ticking && !clock.TakeActivity()) {
        clock.Stop();
        is_ticking = false;
      }
      lane.lookout.Sleep(
          lane.has_any(), [&] { return clock.IsCalled(); }, is_ticking ? 1 : Futex::kForever);
      return is_ticking ? 1U : 0U;
    };
    return Explore({lane.Client(), standby, worker}, lane.are_served());
  });
}

// The ring holds one request, which has no answer.
TEST(WakeupsTest, AClientThatWaitsForRoomIsTold) {
  ExpectSoundUnlessBroken([](bool is_broken) {
    constexpr uint32_t kRequests = 4;
    lane::BasicRoomWish<ModelFutex> wish;
    ModelBell client_bell, reader_bell;
    Word unread, answers;
    const auto has_room = [&] { return unread.load() == 0; };
    const auto going_on = [](uint32_t done) {
      return done < kRequests ? std::optional(done) : std::nullopt;
    };
    const Round client = [&](uint32_t sent) {
      if (has_room() || wish.Make([&] { return !is_broken && has_room(); })) {
        unread.store(1);
        reader_bell.Ring();
        return going_on(sent + 1);
      }
      if (answers.exchange(0) == 0) client_bell.Sleep([&] { return answers.load() != 0; });
      return going_on(sent);
    };
    const Round reader = [&](uint32_t read) {
      if (has_room()) {
        reader_bell.Sleep([&] { return !has_room(); });
        return going_on(read);
      }
      unread.store(0);
      if (wish.Grant(has_room)) {
        answers.store(1);
        client_bell.Ring();
      }
      return going_on(read + 1);
    };
    return Explore({client, reader}, AllEnded);
  });
}

}  // namespace
}  // namespace hetd::test
