// How an executor finds the devices of one back end.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/device/device.h"

namespace hetd::backends {

struct BackendOptions {
  // The administrator named this back end, rather than leaving the choice to hetd.
  bool named = false;
  // The BLAS for the CPU, as a soname or a path. Empty for OpenBLAS.
  std::string blas_library;
  // A writable folder, kept between jobs, for compiled programs.
  std::string cache_directory;
  // If set, it is told of each device that cannot be used while others of the back end can.
  std::function<void(const std::string& device, const absl::Status& reason)> on_refusal;
};

// What a back end's driver touches beyond the system's libraries and the description of the
// machine. Paths that do not exist are ignored.
struct BackendPaths {
  std::vector<std::string> readable;
  std::vector<std::string> writable;
  // The driver does not start without a Unix socket to listen on.
  bool listens = false;

  void Add(const BackendPaths& other) {
    readable.insert(readable.end(), other.readable.begin(), other.readable.end());
    writable.insert(writable.end(), other.writable.begin(), other.writable.end());
    listens |= other.listens;
  }
};

using Devices = std::vector<std::unique_ptr<scheduler::Device>>;

struct Backend {
  const char* name;
  // Loads nothing: it is called before the sandbox closes.
  BackendPaths (*paths)(const BackendOptions&);
  // At least one device, or the reason for having none, worded for `het devices`: NotFound if the
  // node has no such library or device, Cancelled if the back end chooses not to use them, and any
  // other code if the driver fails. Called before hetd starts a thread, so it may set the
  // environment for its driver.
  absl::StatusOr<Devices> (*discover)(const BackendOptions&);
  // Its API serves every maker, so it gives way where another back end has the same device.
  bool is_generic = false;
};

}  // namespace hetd::backends
