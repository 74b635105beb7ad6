#include "server/daemon/config/config.h"

#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <limits>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "kernels/backends/registry/registry.h"
#include "server/limits/node_limits.h"

namespace hetd::daemon {
namespace {

namespace fs = std::filesystem;

constexpr int kUsageError = 2;

// Reads TOML's top-level keys as the flags of the same names, with "_" for "-".
class TomlConfig final : public CLI::Config {
 public:
  explicit TomlConfig(const CLI::App& app) : app_(app) {}

  std::string to_config(const CLI::App*, bool, bool, std::string) const override { return {}; }

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    try {
      std::vector<CLI::ConfigItem> settings;
      for (const auto& [key, value] : toml::parse(input)) {
        if (key == "users" || key == "administrators") continue;  // See Rules.
        CLI::ConfigItem& item = settings.emplace_back();
        item.name = key.str();
        std::ranges::replace(item.name, '_', '-');
        if (app_.get_option_no_throw("--" + item.name) == nullptr) Refuse(key, "is no setting");
        if (const toml::array* list = value.as_array()) {
          for (const toml::node& entry : *list) item.inputs.push_back(Text(key, entry));
        } else {
          item.inputs.push_back(Text(key, value));
        }
      }
      return settings;
    } catch (const toml::parse_error& error) {
      throw CLI::ConfigError(absl::StrCat("configuration, line ", error.source().begin.line, ": ",
                                          std::string(error.description())));
    }
  }

 private:
  static std::string Text(const toml::key& key, const toml::node& value) {
    if (const auto* text = value.as_string()) return text->get();
    if (const auto* number = value.as_integer()) return std::to_string(number->get());
    if (const auto* truth = value.as_boolean()) return truth->get() ? "true" : "false";
    Refuse(key, "is not a string, an integer or a boolean");
  }

  [[noreturn]] static void Refuse(const toml::key& key, const char* cause) {
    throw CLI::ConfigError(absl::StrCat("configuration, line ", key.source().begin.line, ": ",
                                        std::string(key.str()), " ", cause));
  }

  const CLI::App& app_;
};

// CLI11 would wrap a negative size round, and words its own refusal badly.
std::string CheckWhole(const std::string& text) {
  return text.find_first_of("-.") == std::string::npos ? ""
                                                       : text + " is not a whole number from 0 up";
}

// A bare port would be served on every interface.
std::string CheckAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  uint32_t port = 0;
  const bool is_sound = colon != std::string::npos && colon > 0 &&
                        text.find(',') == std::string::npos &&
                        absl::SimpleAtoi(text.substr(colon + 1), &port) && port <= 65535;
  return is_sound ? "" : text + " is not an address and a port, such as 127.0.0.1:9464";
}

// "opencl0=copy" as its two sides.
std::pair<std::string, std::string> ForDevice(const std::string& setting, const char* what) {
  std::pair<std::string, std::string> parts = absl::StrSplit(setting, absl::MaxSplits('=', 1));
  const std::string backend = parts.first.substr(0, parts.first.find_last_not_of("0123456789") + 1);
  if (parts.second.empty() || std::ranges::count(backends::Names(), backend) == 0) {
    throw CLI::ValidationError(absl::StrCat(setting, " is not a device or back end and ", what));
  }
  return parts;
}

// Only the probe can tell which modes there are for a device.
void AddMemoryMode(const std::string& setting, Config& config) {
  const auto [name, mode] = ForDevice(setting, "a mode, such as opencl0=copy");
  config.memory_modes.insert_or_assign(name, mode);
}

void AddDeviceMemory(const std::string& setting, Config& config) {
  auto [name, size] = ForDevice(setting, "a size, such as cuda0=8GiB");
  if (name.starts_with("cpu")) {
    throw CLI::ValidationError("the CPU keeps no copies of tiles; see --memory-limit");
  }
  std::string refusal = CheckWhole(size);
  if (refusal.empty()) refusal = CLI::AsSizeValue(/*kb_is_1000=*/true)(size);
  if (!refusal.empty()) throw CLI::ValidationError(refusal);
  config.device_memory.insert_or_assign(name, std::stoull(size));
}

// Empty paths mean the files that hetd-admin makes.
absl::Status ReadKeyPair(std::string certificate, std::string key, Config& config) {
  if (config.listen_address.empty()) return absl::OkStatus();
  const fs::path state = config.state_directory;
  if (certificate.empty()) certificate = state / admin::kCertificatePath;
  if (key.empty()) key = state / admin::kKeyPath;
  HETD_ASSIGN_OR_RETURN(config.tls.certificate, ReadSmallFile(certificate));
  HETD_ASSIGN_OR_RETURN(config.tls.key, ReadSmallFile(key));
  absl::Status status = admin::CheckPair(config.tls);
  if (status.ok()) return status;
  return absl::InvalidArgumentError(
      absl::StrCat(certificate, " and ", key, ": ", status.message()));
}

void AddDeviceOptions(CLI::App& app, Config& config) {
  app.add_option("--devices", config.backends, "The back ends to use (default: all that are found)")
      ->delimiter(',')
      ->check(CLI::IsMember(backends::Names()));
  app.add_option("--cuda-home", config.cuda_home,
                 "A CUDA toolkit, or a Python or conda environment that has its libraries")
      ->check(CLI::ExistingDirectory);
  app.add_option("--memory-mode",
                 "For a device or a back end: copy, in-place, coarse-svm or fine-svm (default: by "
                 "measurement)")
      ->type_name("NAME=MODE,...")
      ->delimiter(',')
      ->take_all()
      ->each([&config](const std::string& setting) { AddMemoryMode(setting, config); });
  app.add_option("--device-memory", "The most that a job's tiles take on a device (default: all)")
      ->type_name("NAME=SIZE,...")
      ->delimiter(',')
      ->take_all()
      ->each([&config](const std::string& setting) { AddDeviceMemory(setting, config); });
}

}  // namespace

std::variant<Config, int> ParseConfig(int argc, char** argv) {
  Config config{.memory_limit =
                    static_cast<uint64_t>(limits::NodeLimits().memory_bytes() / 10 * 9)};
  std::string& state = config.state_directory;
  std::string certificate, key;
  CLI::App app("Runs kernels and task graphs on this node's devices, for many jobs at once.",
               "hetd");
  app.set_version_flag("--version", "hetd " HETD_VERSION);
  app.config_formatter(std::make_shared<TomlConfig>(app));
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.set_config("--config", "", "A TOML file whose keys are these flags' names, with _ for -");
  app.add_option("--socket", config.socket_path, "The Unix socket to serve on")->required();
  app.add_option("--state", state, "The daemon's own folder")->required();
  AddDeviceOptions(app, config);
  app.add_option("--cache", config.cache_directory, "For compiled kernels (default: STATE/cache)");
  app.add_option("--blas-library", config.blas_library, "A CBLAS to use in place of OpenBLAS");
  app.add_option("--memory-limit", config.memory_limit,
                 "For all jobs together, such as 64GiB (default: 90% of the node's memory)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true))
      ->transform(CLI::Validator(CheckWhole, ""));
  int reserve = -1;
  app.add_option("--reserve", reserve,
                 "The part of the memory, disk and descriptors that each user leaves to the others "
                 "(default: 10, or 0 with --idle-exit)")
      ->type_name("PERCENT")
      ->check(CLI::Range(0, 50));
  app.add_option("--exit-with", config.exit_with, "Exit as soon as that process has ended")
      ->type_name("PID")
      ->check(CLI::Range(1, std::numeric_limits<pid_t>::max()));
  app.add_option("--idle-exit", config.idle_exit_seconds,
                 "Exit after this many seconds with no job and no name")
      ->check(CLI::Validator(
          [](const std::string& text) {
            return text.starts_with('-') ? text + " is negative" : "";
          },
          ""));
  app.add_option("--spare-executors", config.spare_executors,
                 "For how many recent users one is kept ready (default: 8)")
      ->check(CLI::Range(0, 1024));
  app.add_option("--idle-release", config.idle_release_seconds,
                 "Seconds until an idle job gives up its device memory and contexts (default: 60)")
      ->check(CLI::Range(0, 1'000'000));
  app.add_flag("--share-gpus", config.share_gpus,
               "Use a GPU even while a program outside hetd does");
  app.add_flag("--unconfined-code", config.unconfined_code,
               "Take every user's kernels even if this kernel lacks Landlock or seccomp");
  app.add_option("--metrics", config.metrics_address,
                 "Serve Prometheus metrics, as on 127.0.0.1:9464")
      ->type_name("HOST:PORT")
      ->check(CLI::Validator(CheckAddress, ""));
  app.add_flag("--metrics-users", config.metrics_users,
               "Give the metrics by user, whose names anyone who can connect then sees");
  app.add_option("--listen", config.listen_address, "Serve other machines too, with TLS")
      ->type_name("HOST:PORT")
      ->check(CLI::Validator(CheckAddress, ""));
  app.add_option("--tls-certificate", certificate, "In PEM (default: STATE/tls/certificate.pem)");
  app.add_option("--tls-key", key, "In PEM (default: STATE/tls/key.pem)");
  bool only_checks = false;
  app.add_flag("--check-config", only_checks, "Check the settings, and exit");
  app.add_flag("--detach", config.detach, "Go to the background once ready");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }

  config.reserve = 0.01 * (reserve >= 0 ? reserve : config.idle_exit_seconds > 0 ? 0 : 10);
  if (const CLI::Option* file = app.get_config_ptr(); file->count() > 0) {
    config.path = fs::absolute(file->as<std::string>());
  }
  absl::StatusOr<Rules> rules = Rules::Read(config.path);
  if (!rules.ok()) {
    std::cerr << rules.status().message() << '\n';
    return kUsageError;
  }
  config.rules = *std::move(rules);
  for (const std::string& folder : {state, config.cache_directory}) {
    std::error_code ignored;
    if (!fs::weakly_canonical(folder, ignored).string().starts_with("/usr/")) continue;
    std::cerr << folder << " is under /usr, which every job can read: choose another folder\n";
    return kUsageError;
  }
  if (const absl::Status status = ReadKeyPair(certificate, key, config); !status.ok()) {
    std::cerr << "--listen needs a certificate, which `hetd-admin init` makes: " << status.message()
              << '\n';
    return kUsageError;
  }
  if (only_checks) {
    std::cout << "the settings are valid\n";
    return 0;
  }

  // Executors work in another folder.
  state = fs::absolute(state);
  if (config.cache_directory.empty()) config.cache_directory = fs::path(state) / "cache";
  config.cache_directory = fs::absolute(config.cache_directory);
  if (config.blas_library.find('/') != std::string::npos) {
    config.blas_library = fs::absolute(config.blas_library);
  }
  if (!config.cuda_home.empty()) config.cuda_home = fs::absolute(config.cuda_home);
  config.executor_path = fs::read_symlink("/proc/self/exe").replace_filename("hetd-executor");
  return config;
}

}  // namespace hetd::daemon
