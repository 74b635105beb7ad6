// Finding a daemon, and asking what it has.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace hetd {

struct ConnectOptions {
  // "unix:PATH". If empty: HETD_ADDRESS, else `address` in /etc/hetd/client.toml, else a private
  // daemon for this user, started on demand. A configured address that does not answer is an error.
  std::string address;
};

struct DeviceInfo {
  std::string name;     // "cpu0"
  std::string backend;  // "cpu"
  std::string model;
  int64_t memory_bytes = 0;
  int workers = 0;       // Tasks that it runs at once: for a CPU, its cores.
  bool is_host = false;  // It computes on the client's own pages.
  bool has_f64 = false;
};

struct UnavailableBackend {
  std::string backend;
  std::string reason;
};

struct Inventory {
  std::vector<DeviceInfo> devices;
  std::vector<UnavailableBackend> unavailable;
};

absl::StatusOr<Inventory> ListDevices(const ConnectOptions& options = {});

}  // namespace hetd
