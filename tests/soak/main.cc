// hetd-soak: see soak.h. The program is its own client too.
#include <iostream>

#include "CLI/CLI.hpp"
#include "tests/soak/mistakes.h"
#include "tests/soak/soak.h"

int main(int argc, char** argv) {
  int jobs = 10'000, clients = 7;
  uint64_t seed = 1;
  uid_t user = 0;
  std::string address;
  hetd::soak::Mistake mistake;
  double seconds = 0;
  bool measures = false, probes = false;
  CLI::App app("Runs short jobs on a private daemon, and harms some of them.", "hetd-soak");
  app.add_option("--jobs", jobs, "After those that warm up (default: 10000)")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--clients", clients, "Processes at once (default: 7)")->check(CLI::Range(1, 64));
  app.add_option("--seed", seed, "Decides the work and the harm, but not their timing");
  app.add_flag("--latency", measures, "Time small requests beside each mistake instead");
  app.add_option("--mistake", mistake.name, "With --latency, only this one");
  app.add_option("--amount", mistake.amount)->group("");
  app.add_option("--seconds", seconds)->group("");
  app.add_option("--port", mistake.port)->group("");
  app.add_flag("--probe", probes)->group("");
  app.add_option("--client-of", address)->group("");
  app.add_option("--user", user)->group("");
  CLI11_PARSE(app, argc, argv);

  mistake.hold = absl::Seconds(seconds);
  const absl::Status status = [&] {
    namespace soak = hetd::soak;
    if (address.empty())
      return measures ? soak::MeasureLatency(mistake.name) : soak::Soak(jobs, clients, seed);
    if (!mistake.name.empty()) return soak::Make(mistake, address, user);
    return probes ? soak::RunProbe(address, user) : soak::RunClient(address, jobs, seed, user);
  }();
  if (!status.ok()) std::cerr << "hetd-soak: " << status.ToString() << '\n';
  return status.ok() ? 0 : 1;
}
