// hetd-soak: see soak.h. The program is its own client too.
#include <iostream>

#include "CLI/CLI.hpp"
#include "tests/soak/soak.h"

int main(int argc, char** argv) {
  int jobs = 10'000, clients = 7;
  uint64_t seed = 1;
  uid_t user = 0;
  std::string address;
  CLI::App app("Runs short jobs on a private daemon, and harms some of them.", "hetd-soak");
  app.add_option("--jobs", jobs, "After those that warm up (default: 10000)")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--clients", clients, "Processes at once (default: 7)")->check(CLI::Range(1, 64));
  app.add_option("--seed", seed, "Decides the work and the harm, but not their timing");
  app.add_option("--client-of", address)->group("");
  app.add_option("--user", user)->group("");
  CLI11_PARSE(app, argc, argv);

  const absl::Status status = address.empty() ? hetd::soak::Soak(jobs, clients, seed)
                                              : hetd::soak::RunClient(address, jobs, seed, user);
  if (!status.ok()) std::cerr << "hetd-soak: " << status.ToString() << '\n';
  return status.ok() ? 0 : 1;
}
