// The daemon's settings, from its command line and its configuration file.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "server/admin/certificate.h"
#include "server/daemon/config/quotas.h"

namespace hetd::daemon {

struct Config {
  std::string socket_path;
  std::string listen_address;  // Empty for none.
  admin::KeyPair tls;
  std::string state_directory;
  std::string cache_directory;  // Each user's compiled programs lie in a folder under it.
  std::string executor_path;
  std::vector<std::string> backends;                // Empty leaves the choice to hetd.
  std::map<std::string, std::string> memory_modes;  // By device or back-end name.
  std::map<std::string, uint64_t> device_memory;    // Likewise.
  std::string blas_library;
  std::string cuda_home;      // Empty leaves executors the daemon's own CUDA_HOME.
  uint64_t memory_limit = 0;  // For all jobs together.
  double reserve = 0;         // The fraction of the node that each user leaves to the others.
  int idle_exit_seconds = 0;  // 0 for never.
  pid_t exit_with = 0;        // A process that the daemon does not outlive, or 0.
  bool detach = false;
  int spare_executors = 8;
  int idle_release_seconds = 60;  // Until an idle job gives up its accelerators.
  bool share_gpus = false;        // With programs outside hetd.
  bool unconfined_code = false;   // Any user may bring code, even if the sandbox has large gaps.
  std::string metrics_address;    // Empty for none.
  bool metrics_users = false;     // The metrics have a label with each user's name.
  std::string path;               // Of the configuration file, or empty.
  Rules rules;
};

// Flags override the file. Returns the exit status instead, once it has printed help or an error.
std::variant<Config, int> ParseConfig(int argc, char** argv);

}  // namespace hetd::daemon
