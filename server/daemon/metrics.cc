#include "server/daemon/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <algorithm>
#include <exception>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/daemon/log.h"

namespace hetd::daemon {
namespace {

using prometheus::MetricFamily;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// A name that ends in _total is a counter's, and any other a gauge's.
void Add(std::vector<MetricFamily>& families, const std::string& name, const char* help,
         Labels labels, double value) {
  auto family = std::ranges::find(families, name, &MetricFamily::name);
  if (family == families.end()) {
    const auto type =
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    family = families.insert(family, {name, help, type});
  }
  prometheus::ClientMetric& metric = family->metric.emplace_back();
  metric.label = std::move(labels);
  metric.counter.value = metric.gauge.value = value;
}

// Everything is counted elsewhere, and only read here.
class Collector final : public prometheus::Collectable {
 public:
  explicit Collector(Node& node) : node_(node) {}

  std::vector<MetricFamily> Collect() const override {
    std::vector<MetricFamily> all;
    for (const auto& [uid, usage] : node_.arbiter().UsageByUser())
      AddUser(node_.accounts().Of(uid), usage, all);
    for (const auto& [key, count] : node_.Endings()) {
      Add(all, "hetd_jobs_ended_total", "Jobs that have ended.",
          {{"user", key.first}, {"state", key.second}}, static_cast<double>(count));
    }
    v1::NodeStatus status;
    node_.arbiter().Describe(status);
    Add(all, "hetd_busy_jobs", "Jobs with work to do.", {}, status.busy_jobs());
    for (const v1::DeviceStatus& device : status.devices()) {
      const Labels labels = {{"device", device.name()}};
      Add(all, "hetd_device_in_service", "0 if it is drained, failing or taken.", labels,
          device.hold().empty() ? 1 : 0);
      Add(all, "hetd_device_memory_bytes", "Taken by replicas of tiles.", labels,
          static_cast<double>(device.bytes_in_use()));
    }
    return all;
  }

 private:
  void AddUser(Account& account, const Usage& usage, std::vector<MetricFamily>& all) const {
    const Labels user = {{"user", account.name()}};
    Add(all, "hetd_queue_seconds_total", "Time that jobs had work and no lease.", user,
        usage.queued);
    Add(all, "hetd_run_seconds_total", "Time that jobs had work.", user, usage.run);
    Add(all, "hetd_cpu_seconds_total", "CPU time of jobs' processes.", user, usage.cpu);
    Add(all, "hetd_copied_bytes_total", "Bytes moved between memory spaces.", user,
        usage.bytes_copied);
    Add(all, "hetd_failed_runs_total", "Runs that failed or were cancelled.", user,
        usage.runs_failed);
    Add(all, "hetd_open_jobs", "Jobs that are open.", user, static_cast<double>(account.jobs()));
    Add(all, "hetd_memory_bytes", "Host memory of buffers.", user,
        static_cast<double>(account.memory().used()));
    for (int device = 0; device < node_.inventory().devices_size(); ++device) {
      Add(all, "hetd_device_busy_seconds_total", "Time that a whole device computed.",
          {user.front(), {"device", node_.inventory().devices(device).name()}}, usage.busy[device]);
    }
  }

  Node& node_;
};

struct Endpoint {
  Endpoint(const std::string& address, Node& node)
      : collector(std::make_shared<Collector>(node)), exposer(address) {
    exposer.RegisterCollectable(collector);
  }

  std::shared_ptr<Collector> collector;
  prometheus::Exposer exposer;
};

}  // namespace

absl::StatusOr<std::shared_ptr<void>> ServeMetrics(const std::string& address, Node& node) try {
  auto endpoint = std::make_shared<Endpoint>(address, node);
  Log(Severity::kInfo, "serving metrics",
      {{"port", endpoint->exposer.GetListeningPorts().front()}});
  return endpoint;
} catch (const std::exception& error) {
  return absl::UnavailableError(
      absl::StrCat("cannot serve metrics on ", address, ": ", error.what()));
}

}  // namespace hetd::daemon
