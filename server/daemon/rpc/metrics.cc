#include "server/daemon/rpc/metrics.h"

#include <microhttpd.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hetd::daemon {
namespace {

using prometheus::MetricFamily;
using Labels = std::vector<prometheus::ClientMetric::Label>;

// Everything is counted elsewhere, and only read here.
class Collector {
 public:
  explicit Collector(Node& node) : node_(node) {}

  std::vector<MetricFamily> Collect() && {
    std::map<uid_t, Usage> usage = node_.arbiter().UsageByUser();
    std::map<uid_t, Node::Queue> queues = node_.Queues();
    // The daemon's own user is always there, so that every series is.
    node_.accounts().Of(geteuid());
    for (Account* account : node_.accounts().All())
      AddUser(*account, usage[account->user()], queues[account->user()]);
    AddDevices();
    AddNode();
    return std::move(families_);
  }

 private:
  // A name that ends in _total is a counter's, and any other a gauge's. Values with the same labels
  // are summed.
  void Add(const std::string& name, const char* help, Labels labels, auto value) {
    auto family = std::ranges::find(families_, "hetd_" + name, &MetricFamily::name);
    if (family == families_.end()) {
      const auto type = name.ends_with("_total") ? prometheus::MetricType::Counter
                                                 : prometheus::MetricType::Gauge;
      family = families_.insert(family, {"hetd_" + name, help, type});
    }
    auto metric = std::ranges::find(family->metric, labels, &prometheus::ClientMetric::label);
    if (metric == family->metric.end()) metric = family->metric.insert(metric, {std::move(labels)});
    metric->counter.value = metric->gauge.value += static_cast<double>(value);
  }

  void AddUser(Account& account, const Usage& usage, const Node::Queue& queue) {
    const Labels user = node_.config().metrics_users ? Labels{{"user", account.name()}} : Labels();
    const auto with = [&](const char* name, const std::string& value) {
      Labels labels = user;
      labels.push_back({name, value});
      return labels;
    };
    const Account::Measured& measured = account.measured();
    Add("queue_seconds_total", "Time that jobs had work and no lease.", user, usage.queued);
    Add("run_seconds_total", "Time that jobs had work.", user, usage.run);
    Add("cpu_seconds_total", "CPU time of jobs' processes.", user, usage.cpu);
    Add("copied_bytes_total", "Bytes moved between memory spaces.", user, usage.bytes_copied);
    Add("failed_runs_total", "Runs that failed or were cancelled.", user, usage.runs_failed);
    Add("open_jobs", "Jobs that are open.", user, account.jobs());
    Add("queued_jobs", "Stored jobs that have not ended and are not running.", user, queue.queued);
    Add("delayed_jobs", "Those of them that a shortage holds up.", user, queue.delayed);
    Add("memory_bytes", "Host memory of buffers and of jobs' processes.", user,
        account.memory().used() + measured.uncharged_memory);
    Add("disk_bytes", "Stored files, outputs, temporary files and caches.", user,
        measured.disk_bytes());
    Add("descriptors", "The daemon's open files that jobs and connections hold.", user,
        account.descriptors().used());
    for (const auto& [state, count] : account.ends())
      Add("jobs_ended_total", "Jobs that have ended.", with("state", state), count);
    for (int device = 0; device < node_.inventory().devices_size(); ++device) {
      Add("device_busy_seconds_total", "Time that a whole device computed.",
          with("device", node_.inventory().devices(device).name()), usage.busy[device]);
    }
  }

  void AddDevices() {
    v1::NodeStatus status;
    node_.arbiter().Describe(status);
    Add("busy_jobs", "Jobs with work to do.", {}, status.busy_jobs());
    for (const v1::DeviceStatus& device : status.devices()) {
      const Labels labels = {{"device", device.name()}};
      Add("device_in_service", "0 if it is drained, failing or taken.", labels,
          device.hold().empty());
      Add("device_memory_bytes", "Taken by replicas of tiles.", labels, device.bytes_in_use());
    }
  }

  void AddNode() {
    const NodeResources& resources = node_.accounts().resources();
    Add("memory_limit_bytes", "The daemon's memory limit.", {}, resources.memory.limit());
    Add("descriptor_limit", "The open files that users may hold.", {},
        resources.descriptors.limit());
    Add("connections", "Connections that are open.", {}, node_.connections().size());
    const limits::Supply disk = limits::DiskSupply(node_.config().state_directory);
    Add("disk_free_bytes", "Free on the disk of the state folder.", {}, disk.free);
    Add("disk_size_bytes", "The size of that disk.", {}, disk.total);
    const absl::StatusOr<store::Store*> store = node_.store();
    if (!store.ok()) return;
    Add("store_healthy", "0 if the store is damaged, or cannot be written.", {},
        (*store)->health().ok());
    Add("store_unaccounted_files", "Files of which the store's database knows nothing.", {},
        (*store)->unaccounted_files());
  }

  Node& node_;
  std::vector<MetricFamily> families_;
};

MHD_Result Answer(void* node, MHD_Connection* connection, const char* url, const char* method,
                  const char* /*version*/, const char* /*data*/, size_t* /*size*/,
                  void** /*state*/) {
  const bool is_found = std::string_view(url) == "/metrics" &&
                        (std::string_view(method) == "GET" || std::string_view(method) == "HEAD");
  std::string body =
      is_found
          ? prometheus::TextSerializer().Serialize(Collector(*static_cast<Node*>(node)).Collect())
          : "There is only GET /metrics.\n";
  MHD_Response* const response =
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
  MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  // The connection would be cut within seconds, perhaps in the middle of the next request.
  MHD_add_response_header(response, "Connection", "close");
  const MHD_Result result =
      MHD_queue_response(connection, is_found ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
  MHD_destroy_response(response);
  return result;
}

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsServer>> MetricsServer::Start(Node& node) {
  MHD_Daemon* const http =
      MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC,
                       /*port=*/0, nullptr, nullptr, Answer, &node, MHD_OPTION_END);
  if (http == nullptr) return absl::UnavailableError("cannot start the server of the metrics");
  return std::unique_ptr<MetricsServer>(new MetricsServer(http));
}

MetricsServer::~MetricsServer() { MHD_stop_daemon(http_); }

void MetricsServer::Adopt(Descriptor connection, const TcpPeer& peer) {
  MHD_add_connection(http_, connection.Release(), reinterpret_cast<const sockaddr*>(&peer.address),
                     peer.length);
}

}  // namespace hetd::daemon
