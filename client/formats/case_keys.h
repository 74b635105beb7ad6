// TOML case files, whose keys are a command's options and tables of its own.
#pragma once

#include <toml++/toml.h>

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/formats/option.h"

namespace hetd::formats {

struct Key {
  std::string name;  // With underscores. A file may have hyphens for them.
  std::function<absl::Status(const toml::node&)> read;
};

// Its setter gets the value as it would be written after a flag.
Key Value(const std::string& name, Setter set);
// Named after the option's long flag.
Key KeyFor(const Option& option);

// An error with the node's line.
absl::Status Refuse(const toml::node& node, absl::string_view cause);

// These refuse a key that is not among `keys`.
absl::Status ReadTable(const toml::node& node, const std::vector<Key>& keys);
absl::Status ReadKeys(const std::string& path, const std::vector<Key>& keys);
// `value` is plain text, or a table or a list in TOML.
absl::Status SetKey(const std::string& key, const std::string& value, const std::vector<Key>& keys);

}  // namespace hetd::formats
