// The soak's daemon, on a small share of the machine, and the user who makes mistakes on it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tests/soak/mistakes.h"
#include "tests/support/daemon.h"

namespace hetd::soak {

inline constexpr uid_t kMistakenUser = 60'009;

class Site {
 public:
  static absl::StatusOr<std::unique_ptr<Site>> Start();

  test::Daemon& daemon() { return *daemon_; }
  // None unless this process is root's, and can act as several users.
  const std::vector<Mistake>& mistakes() const { return mistakes_; }

  absl::StatusOr<std::unique_ptr<test::Process>> Begin(const Mistake& mistake) const;
  // This program again, as a client of the daemon.
  absl::StatusOr<std::unique_ptr<test::Process>> Spawn(uid_t user, std::vector<std::string> flags,
                                                       int input = -1) const;

 private:
  test::TemporaryDirectory folder_;
  std::unique_ptr<test::Daemon> daemon_;
  std::vector<Mistake> mistakes_;
};

}  // namespace hetd::soak
