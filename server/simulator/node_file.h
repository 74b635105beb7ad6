// Where a simulated node comes from. docs/simulator.md gives the format of a description.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "hetd/v1/hetd.pb.h"
#include "scheduler/simulator/node.h"

namespace hetd::simulator {

// A mistake is InvalidArgument, with its line and what would be valid there.
absl::StatusOr<Node> ParseNode(absl::string_view toml);

// One of the descriptions that are built in. An error lists them.
absl::StatusOr<Node> BuiltInNode(const std::string& name);

// A real node, as its cost model knows it.
absl::StatusOr<Node> NodeOf(const v1::Model& model);

// Its devices' names and back ends.
v1::Inventory InventoryOf(const Node& node);

}  // namespace hetd::simulator
