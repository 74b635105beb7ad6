#include "server/simulator/node_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/toml_limits.h"
#include "kernels/backends/registry/registry.h"
#include "kernels/core_probe.h"
#include "proto/wire.h"
#include "server/messages/model.h"

namespace hetd::simulator {
namespace {

using scheduler::DeviceSet;

constexpr std::pair<const char*, const char*> kBuiltIn[] = {
    {
        "4xv100",
#include "nodes/4xv100.toml.inc"
    },
    {
        "8xmi250x",
#include "nodes/8xmi250x.toml.inc"
    },
    {
        "4xa100-4xmi100",
#include "nodes/4xa100-4xmi100.toml.inc"
    },
    {
        "8xh100",
#include "nodes/8xh100.toml.inc"
    },
};

constexpr double kGiga = 1e9;
constexpr double kTera = 1e12;
constexpr double kMicro = 1e-6;

// Reads one table's keys. The first mistake is kept in `status`, and reading then gives stand-ins.
class Table {
 public:
  Table(const toml::node& node, std::string title, const std::vector<std::string>& keys,
        absl::Status& status)
      : node_(node), title_(std::move(title)), status_(status) {
    if (!node.is_table()) {
      Refuse(node, "expected a table");
      return;
    }
    for (const auto& [key, value] : *node.as_table()) {
      if (std::ranges::count(keys, key.str()) > 0) continue;
      Refuse(value, absl::StrCat("the key ", wire::Quoted(std::string(key.str())), " is not among ",
                                 absl::StrJoin(keys, ", ")));
    }
  }

  void Refuse(const toml::node& at, absl::string_view cause) const {
    status_.Update(absl::InvalidArgumentError(
        absl::StrCat("line ", std::max(at.source().begin.line, 1U), ": ", title_, cause)));
  }

  const toml::node* Find(const char* key, bool is_required) const {
    const toml::node* value = node_.is_table() ? node_.as_table()->get(key) : nullptr;
    if (value == nullptr && is_required) Refuse(node_, absl::StrCat(key, " is missing"));
    return value;
  }

  double Real(const char* key, std::optional<double> usual = {}) const {
    const toml::node* value = Find(key, !usual);
    if (value == nullptr) return usual.value_or(1);
    const double number = value->is_number() ? value->value_or(0.0) : 0;
    if (number >= 1e-3 && number <= 1e6) return number;
    Refuse(*value, absl::StrCat(key, " must be a number from 0.001 to 1000000"));
    return 1;
  }

  int Count(const char* key, int most, std::optional<int> usual = {}) const {
    const toml::node* value = Find(key, !usual);
    if (value == nullptr) return usual.value_or(1);
    const int64_t number = value->value_exact<int64_t>().value_or(0);
    if (number >= 1 && number <= most) return static_cast<int>(number);
    Refuse(*value, absl::StrCat(key, " must be a whole number from 1 to ", most));
    return 1;
  }

  std::string Text(const char* key, const std::string& usual,
                   const std::vector<std::string>& choices = {}) const {
    const toml::node* value = Find(key, /*is_required=*/false);
    if (value == nullptr) return usual;
    std::string text = value->value_or(usual);
    if (!value->is_string()) Refuse(*value, absl::StrCat(key, " must be text in quotes"));
    if (!choices.empty() && std::ranges::count(choices, text) == 0) {
      Refuse(*value, absl::StrCat(key, " must be one of ", absl::StrJoin(choices, ", ")));
    }
    return text;
  }

  // Of `[[key]]`.
  std::vector<Table> Tables(const char* key, const std::vector<std::string>& keys) const {
    std::vector<Table> tables;
    const toml::node* value = Find(key, /*is_required=*/false);
    if (value == nullptr) return tables;
    if (!value->is_array()) {
      Refuse(*value, absl::StrCat("write each ", key, " as [[", key, "]]"));
      return tables;
    }
    for (const toml::node& entry : *value->as_array()) {
      tables.emplace_back(entry, absl::StrCat("[[", key, "]]: "), keys, status_);
    }
    return tables;
  }

  DeviceSet Gpus(const Node& node) const {
    const toml::node* value = Find("devices", /*is_required=*/true);
    if (value == nullptr) return 0;
    if (!value->is_array() || !value->is_homogeneous<std::string>()) {
      Refuse(*value, R"(devices must be a list of names, such as ["cuda0", "cuda1"] or ["cuda"])");
      return 0;
    }
    DeviceSet devices = 0;
    for (const toml::node& name : *value->as_array()) {
      const auto named = messages::DevicesNamed(InventoryOf(node), **name.as_string());
      if (!named.ok()) Refuse(name, named.status().message());
      devices |= named.value_or(0);
    }
    if (scheduler::Has(devices, 0)) Refuse(*value, "devices must be GPUs");
    return devices;
  }

  const toml::node& node() const { return node_; }

 private:
  const toml::node& node_;
  std::string title_;
  absl::Status& status_;
};

scheduler::Rates Arithmetic(const Table& table) {
  const double f64 = table.Real("f64_tflops");
  return {.f64_flops = kTera * f64,
          .f32_flops = kTera * table.Real("f32_tflops", 2 * f64),
          .memory_bytes = kGiga * table.Real("memory_gb_per_s")};
}

void AddCpu(const Table& cpu, Node& node) {
  node.devices.push_back(
      {.name = "cpu0", .backend = "cpu", .workers = cpu.Count("cores", 4096), .is_host = true});
  scheduler::Rates& rates = node.knowledge.rates.emplace_back(Arithmetic(cpu));
  rates.task_seconds = 1e-6;
  rates.step_seconds = 1e-7;
  scheduler::CoreCosts& core = rates.core.emplace(kernels::kUsualCoreCosts);
  core.exposed_traffic = cpu.Real("exposed_traffic", core.exposed_traffic);
  core.column_seconds = kMicro * cpu.Real("column_us", core.column_seconds / kMicro);
  core.fork_seconds = kMicro * cpu.Real("fork_us", core.fork_seconds / kMicro);
  node.host_links.push_back({rates.memory_bytes, scheduler::kAllDevices, /*is_duplex=*/false});
}

void AddGpus(const Table& gpu, Node& node) {
  std::vector<std::string> accelerators = backends::Names();
  std::erase(accelerators, "cpu");
  scheduler::DeviceInfo info{
      .backend = gpu.Text("backend", "cuda", accelerators),
      .model = gpu.Text("model", absl::StrCat("GPU ", node.devices.size())),
      .memory_bytes = static_cast<int64_t>(gpu.Real("memory_gib") * (1 << 30)),
      .workers = gpu.Count("queues", 64, 4)};
  scheduler::Rates rates = Arithmetic(gpu);
  rates.link_bytes = kGiga * gpu.Real("link_gb_per_s");
  rates.pin_bytes = kGiga * gpu.Real("pin_gb_per_s", 0);
  rates.task_seconds = kMicro * gpu.Real("task_us", rates.task_seconds / kMicro);
  rates.step_seconds = kMicro * gpu.Real("step_us", rates.step_seconds / kMicro);
  rates.link_seconds = kMicro * gpu.Real("link_us", rates.link_seconds / kMicro);
  for (int left = gpu.Count("count", scheduler::kMaxDevices - 1, 1); left > 0; --left) {
    if (node.devices.size() == scheduler::kMaxDevices) {
      gpu.Refuse(gpu.node(),
                 absl::StrCat("a node has at most ", scheduler::kMaxDevices - 1, " GPUs"));
      return;
    }
    info.name = absl::StrCat(info.backend, std::ranges::count(node.devices, info.backend,
                                                              &scheduler::DeviceInfo::backend));
    node.devices.push_back(info);
    node.knowledge.rates.push_back(rates);
  }
}

void AddFabric(const Table& fabric, Node& node) {
  const double pair = fabric.Real("pair_gb_per_s");
  const double port = fabric.Real("port_gb_per_s", pair);
  const DeviceSet devices = fabric.Gpus(node);
  for (const Node::Fabric& other : node.fabrics) {
    if ((other.devices & devices) != 0)
      fabric.Refuse(fabric.node(), "a GPU is in one fabric at most");
  }
  node.fabrics.push_back({kGiga * port, devices});
  for (const int device : scheduler::Each(devices)) {
    node.knowledge.rates[device].peer_bytes = kGiga * std::min(pair, port);
  }
}

}  // namespace

absl::StatusOr<Node> ParseNode(absl::string_view toml) {
  if (absl::Status limits = CheckTomlLimits(toml); !limits.ok()) return limits;
  toml::table parsed;
  try {
    parsed = toml::parse(std::string_view(toml.data(), toml.size()));
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat("line ", error.source().begin.line, ": ", std::string(error.description())));
  }
  absl::Status status;
  const Table top(parsed, "", {"name", "cpu", "gpu", "shared_link", "fabric"}, status);
  Node node{.name = top.Text("name", "")};
  const toml::node* cpu = top.Find("cpu", /*is_required=*/false);
  if (cpu == nullptr) {
    top.Refuse(parsed, "[cpu] is missing, with its cores, f64_tflops and memory_gb_per_s");
    return status;
  }
  AddCpu({*cpu,
          "[cpu]: ",
          {"cores", "f64_tflops", "f32_tflops", "memory_gb_per_s", "exposed_traffic", "column_us",
           "fork_us"},
          status},
         node);
  for (const Table& gpu :
       top.Tables("gpu", {"model", "backend", "count", "f64_tflops", "f32_tflops", "memory_gib",
                          "memory_gb_per_s", "link_gb_per_s", "queues", "task_us", "step_us",
                          "link_us", "pin_gb_per_s"})) {
    AddGpus(gpu, node);
  }
  for (const Table& link : top.Tables("shared_link", {"devices", "gb_per_s"})) {
    node.host_links.push_back({kGiga * link.Real("gb_per_s"), link.Gpus(node)});
  }
  for (const Table& fabric : top.Tables("fabric", {"devices", "pair_gb_per_s", "port_gb_per_s"})) {
    AddFabric(fabric, node);
  }
  HETD_RETURN_IF_ERROR(status);
  return node;
}

absl::StatusOr<Node> BuiltInNode(const std::string& name) {
  std::string names;
  for (const auto& [known, text] : kBuiltIn) {
    if (name == known) return ParseNode(text);
    absl::StrAppend(&names, known, ", ");
  }
  return absl::InvalidArgumentError(absl::StrCat("there is no node ", wire::Quoted(name), "; give ",
                                                 names, "here, or a .toml file"));
}

absl::StatusOr<Node> NodeOf(const v1::Model& model) {
  HETD_RETURN_IF_ERROR(messages::Check(model));
  Node node{.name = "this node, as measured", .knowledge = messages::KnowledgeOf(model)};
  for (const v1::Device& device : model.devices()) {
    node.devices.push_back({.name = device.name(),
                            .backend = device.backend(),
                            .model = device.model(),
                            .memory_bytes = static_cast<int64_t>(device.memory_bytes()),
                            .workers = static_cast<int>(device.workers()),
                            .is_host = device.is_host(),
                            .has_f64 = device.has_f64(),
                            .memory_mode = device.memory_mode() == "in-place"
                                               ? scheduler::MemoryMode::kInPlace
                                               : scheduler::MemoryMode::kCopy,
                            .shares_cores = device.shares_cores()});
  }
  const v1::Inventory inventory = InventoryOf(node);
  for (int i = 0; i < model.devices_size(); ++i) {
    // A simulation is of a job whose devices have started.
    node.knowledge.rates[i].start_seconds = 0;
    if (model.devices(i).peers().empty()) continue;
    HETD_ASSIGN_OR_RETURN(const DeviceSet peers,
                          messages::SelectDevices(inventory, model.devices(i).peers()));
    node.fabrics.push_back({node.knowledge.rates[i].peer_bytes, peers | scheduler::Only(i)});
  }
  return node;
}

v1::Inventory InventoryOf(const Node& node) {
  v1::Inventory inventory;
  for (const scheduler::DeviceInfo& info : node.devices) {
    v1::Device& device = *inventory.add_devices();
    device.set_name(info.name);
    device.set_backend(info.backend);
  }
  return inventory;
}

}  // namespace hetd::simulator
