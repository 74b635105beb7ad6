// Finding a daemon, and asking what it has.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/journal.h"

namespace hetd {

// It weighs a job against its user's others: see docs/sharing.md.
enum class JobClass : uint8_t { kNormal = 0, kInteractive = 1, kBackground = 2 };

struct ConnectOptions {
  // "unix:PATH". If empty: HETD_ADDRESS, else `address` in /etc/hetd/client.toml, else a private
  // daemon for this user, started on demand. A configured address that does not answer is an error.
  std::string address;
  // Takes what the job's own code prints, which otherwise goes to this process's standard output
  // and error. It is called from a thread that waits on the job, and must not use the job.
  std::function<void(std::string_view text, bool is_error)> on_output{};
  // For every run that names none: see RunOptions::policy. Empty is "earliest-finish".
  std::string policy{};
  // Is told of every run and view.
  std::optional<Journal> journal{};
  JobClass job_class = JobClass::kNormal;
  std::string name{};         // For lists of jobs: at most 64 bytes.
  bool starts_daemon = true;  // Otherwise a private daemon is used only if it is running.
  // A local job's runs and views go through shared memory. Otherwise, and if HETD_LANE is 0, they
  // go by gRPC, as a remote job's do.
  bool uses_lane = true;
};

struct DeviceInfo {
  std::string name;     // "cpu0"
  std::string backend;  // "cpu"
  std::string model;
  int64_t memory_bytes = 0;
  int workers = 0;       // Tasks that it runs at once: for a CPU, its cores.
  bool is_host = false;  // It computes on the client's own pages.
  bool has_f64 = false;
  std::string pci_address;  // "0000:3b:00.0", or empty.
  // How it reaches a buffer's elements: "copy", "in-place", "coarse-svm" or "fine-svm".
  std::string memory_mode;
  std::vector<std::string> memory_modes;  // All that it is capable of.
  std::string memory_mode_reason;         // How the choice was made, for a person.
  bool shares_cores = false;              // It is the CPU's own cores behind a driver.
  std::vector<std::string> peers{};       // The devices from whose memory it copies directly.
  // Vendors' libraries that it would use and cannot, each with the reason, for a person.
  std::vector<std::string> missing_libraries{};
};

// A back end, or one of its devices, that cannot be used.
struct UnavailableBackend {
  enum class Cause : uint8_t {
    kUnknown = 0,
    kAbsent = 1,   // The node has no such library or device.
    kLeftOut = 2,  // By the configuration, or because another back end has the device.
    kDriver = 3,   // The driver is there, and fails.
    kSandbox = 4,  // It fails only inside the sandbox. Only DiagnoseDevices can tell.
  };

  std::string backend;
  std::string reason;
  Cause cause = Cause::kUnknown;
  std::string device;  // Empty for the whole back end.
};

struct Inventory {
  std::vector<DeviceInfo> devices;
  std::vector<UnavailableBackend> unavailable;
  std::vector<std::string> sandbox_gaps;  // What the node's kernel cannot enforce.
};

absl::StatusOr<Inventory> ListDevices(const ConnectOptions& options = {});

// The same devices, with what is wrong now. The daemon opens the drivers again and tries each
// device, inside the sandbox and outside it. This takes seconds.
absl::StatusOr<Inventory> DiagnoseDevices(const ConnectOptions& options = {});

}  // namespace hetd
