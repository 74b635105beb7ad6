#include "server/messages/model.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::messages {
namespace {

using scheduler::Curve;

// Wide enough for any device, and so narrow that no product of them overflows.
bool IsSound(double figure) { return figure > 1e-12 && figure < 1e18; }

bool IsSound(const v1::CoreCosts& c) {
  const auto figures = {c.product_rate(),    c.pass_flops(),     c.pack_flops(),  c.panel_flops(),
                        c.exposed_traffic(), c.column_seconds(), c.fork_seconds()};
  return std::ranges::all_of(figures, [](double figure) { return IsSound(figure); });
}

bool IsSound(const v1::Rates& r) {
  if (r.has_core() && !IsSound(r.core())) return false;
  const auto figures = {r.f64_flops(),  r.f32_flops(),  r.memory_bytes(), r.task_seconds(),
                        r.link_bytes(), r.peer_bytes(), r.link_seconds(), r.step_seconds()};
  return std::ranges::all_of(figures, [](double figure) { return IsSound(figure); }) &&
         (r.start_seconds() == 0 || IsSound(r.start_seconds())) &&
         (r.pin_bytes() == 0 || IsSound(r.pin_bytes()));
}

std::optional<scheduler::CoreCosts> CoreCostsOf(const v1::Rates& rates) {
  if (!rates.has_core()) return std::nullopt;
  const v1::CoreCosts& core = rates.core();
  return scheduler::CoreCosts{.product_rate = core.product_rate(),
                              .pass_flops = core.pass_flops(),
                              .pack_flops = core.pack_flops(),
                              .panel_flops = core.panel_flops(),
                              .exposed_traffic = core.exposed_traffic(),
                              .column_seconds = core.column_seconds(),
                              .fork_seconds = core.fork_seconds()};
}

}  // namespace

v1::Rates ToWire(const scheduler::Rates& rates) {
  v1::Rates out;
  out.set_f64_flops(rates.f64_flops);
  out.set_f32_flops(rates.f32_flops);
  out.set_memory_bytes(rates.memory_bytes);
  out.set_task_seconds(rates.task_seconds);
  out.set_step_seconds(rates.step_seconds);
  out.set_start_seconds(rates.start_seconds);
  out.set_link_bytes(rates.link_bytes);
  out.set_peer_bytes(rates.peer_bytes);
  out.set_link_seconds(rates.link_seconds);
  out.set_pin_bytes(rates.pin_bytes);
  if (rates.core) {
    v1::CoreCosts& core = *out.mutable_core();
    core.set_product_rate(rates.core->product_rate);
    core.set_pass_flops(rates.core->pass_flops);
    core.set_pack_flops(rates.core->pack_flops);
    core.set_panel_flops(rates.core->panel_flops);
    core.set_exposed_traffic(rates.core->exposed_traffic);
    core.set_column_seconds(rates.core->column_seconds);
    core.set_fork_seconds(rates.core->fork_seconds);
  }
  return out;
}

scheduler::Rates FromWire(const v1::Rates& rates) {
  return {.f64_flops = rates.f64_flops(),
          .f32_flops = rates.f32_flops(),
          .memory_bytes = rates.memory_bytes(),
          .task_seconds = rates.task_seconds(),
          .step_seconds = rates.step_seconds(),
          .start_seconds = rates.start_seconds(),
          .link_bytes = rates.link_bytes(),
          .peer_bytes = rates.peer_bytes(),
          .link_seconds = rates.link_seconds(),
          .pin_bytes = rates.pin_bytes(),
          .core = CoreCostsOf(rates)};
}

v1::Model::Lesson ToWire(const scheduler::MeasuredCurve& lesson, const Devices& devices) {
  v1::Model::Lesson out;
  out.set_subject(wire::AsUtf8(lesson.subject));
  out.set_device(devices[lesson.device].name());
  out.set_is_f64(lesson.is_f64);
  for (const Curve::Class& size : lesson.classes) {
    v1::Model::Lesson::SizeClass& added = *out.add_classes();
    added.set_octave(size.size);
    for (const float ratio : size.ratios) {
      if (IsSound(ratio)) added.add_ratios(ratio);
    }
  }
  return out;
}

absl::Status Check(const v1::Model& model) {
  for (const v1::Device& device : model.devices()) {
    if (!IsSound(device.rates())) return absl::DataLossError("a device has an impossible rate");
  }
  for (const v1::Model::Lesson& lesson : model.lessons()) {
    for (const v1::Model::Lesson::SizeClass& size : lesson.classes()) {
      if (size.octave() >= Curve::kClasses ||
          !std::ranges::all_of(size.ratios(), [](float ratio) { return IsSound(ratio); })) {
        return absl::DataLossError("it holds an impossible timing");
      }
    }
  }
  return absl::OkStatus();
}

scheduler::ModelData KnowledgeOf(const v1::Model& model) {
  scheduler::ModelData knowledge;
  for (const v1::Device& device : model.devices()) {
    knowledge.rates.push_back(FromWire(device.rates()));
  }
  for (const v1::Model::Lesson& lesson : model.lessons()) {
    const auto device = std::ranges::find(model.devices(), lesson.device(), &v1::Device::name);
    if (device == model.devices().end()) continue;
    scheduler::MeasuredCurve& added = knowledge.lessons.emplace_back(
        lesson.subject(), static_cast<int>(device - model.devices().begin()), lesson.is_f64());
    for (const v1::Model::Lesson::SizeClass& size : lesson.classes()) {
      added.classes.push_back(
          {static_cast<int>(size.octave()), {size.ratios().begin(), size.ratios().end()}});
    }
  }
  return knowledge;
}

absl::StatusOr<scheduler::DeviceSet> DevicesNamed(const v1::Inventory& inventory,
                                                  const std::string& name) {
  scheduler::DeviceSet matches = 0;
  for (int i = 0; i < inventory.devices_size(); ++i) {
    const v1::Device& device = inventory.devices(i);
    if (name == device.name() || name == device.backend()) matches |= scheduler::Only(i);
  }
  if (matches != 0) return matches;

  std::string message = absl::StrCat("there is no device ", wire::Quoted(name), "; this node has");
  for (const v1::Device& device : inventory.devices()) {
    absl::StrAppend(&message, " ", device.name());
  }
  for (const v1::UnavailableBackend& entry : inventory.unavailable()) {
    if (name.starts_with(entry.backend())) {
      absl::StrAppend(&message, " (", entry.backend(), ": ", entry.reason(), ")");
    }
  }
  return absl::InvalidArgumentError(message);
}

absl::StatusOr<scheduler::DeviceSet> SelectDevices(const v1::Inventory& inventory,
                                                   const Names& names) {
  scheduler::DeviceSet selected = names.empty() ? scheduler::kAllDevices : 0;
  for (const std::string& name : names) {
    HETD_ASSIGN_OR_RETURN(const scheduler::DeviceSet matches, DevicesNamed(inventory, name));
    selected |= matches;
  }
  return selected;
}

}  // namespace hetd::messages
