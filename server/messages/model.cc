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

bool IsSound(const v1::Rates& r) {
  const auto figures = {r.f64_flops(),  r.f32_flops(),  r.memory_bytes(), r.task_seconds(),
                        r.link_bytes(), r.peer_bytes(), r.link_seconds(), r.step_seconds()};
  return std::ranges::all_of(figures, [](double figure) { return IsSound(figure); }) &&
         (r.start_seconds() == 0 || IsSound(r.start_seconds())) &&
         (r.pin_bytes() == 0 || IsSound(r.pin_bytes()));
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
          .pin_bytes = rates.pin_bytes()};
}

v1::Model::Lesson ToWire(const scheduler::Lesson& lesson, const Devices& devices) {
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

scheduler::Knowledge KnowledgeOf(const v1::Model& model) {
  scheduler::Knowledge knowledge;
  for (const v1::Device& device : model.devices()) {
    knowledge.rates.push_back(FromWire(device.rates()));
  }
  for (const v1::Model::Lesson& lesson : model.lessons()) {
    const auto device = std::ranges::find(model.devices(), lesson.device(), &v1::Device::name);
    if (device == model.devices().end()) continue;
    scheduler::Lesson& added = knowledge.lessons.emplace_back(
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
