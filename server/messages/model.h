// Devices and what is known of their speed, to and from the protocol's messages.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "hetd/v1/hetd.pb.h"
#include "scheduler/placement/cost_model.h"

namespace hetd::messages {

using Devices = google::protobuf::RepeatedPtrField<v1::Device>;
using Names = google::protobuf::RepeatedPtrField<std::string>;

v1::Rates ToWire(const scheduler::Rates& rates);
scheduler::Rates FromWire(const v1::Rates& rates);
v1::Model::Lesson ToWire(const scheduler::MeasuredCurve& lesson, const Devices& devices);

// Refuses figures that no measurement gives.
absl::Status Check(const v1::Model& model);
// For a model that passes that.
scheduler::ModelData KnowledgeOf(const v1::Model& model);

// The devices that a device's or a back end's name stands for. An error lists the node's.
absl::StatusOr<scheduler::DeviceSet> DevicesNamed(const v1::Inventory& inventory,
                                                  const std::string& name);
// Those of all the names together; or every device if there are no names.
absl::StatusOr<scheduler::DeviceSet> SelectDevices(const v1::Inventory& inventory,
                                                   const Names& names);

}  // namespace hetd::messages
