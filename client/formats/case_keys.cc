#include "client/formats/case_keys.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "base/toml_limits.h"
#include "client/formats/decimal.h"
#include "client/formats/input_file.h"

namespace hetd::formats {
namespace {

// A value as it would be written after a flag.
std::string TextOf(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return FormatReal(number->get());
  if (!node.is_array()) return node.is_table() ? "a table" : "a boolean or a date";
  return absl::StrJoin(*node.as_array(), ",", [](std::string* out, const toml::node& entry) {
    *out += entry.is_array() ? "a list" : TextOf(entry);
  });
}

// A table sorts its keys, but where entries overlap, the last one written is to count.
std::vector<std::pair<std::string, const toml::node*>> InOrderOfFile(const toml::table& table) {
  std::vector<std::pair<std::string, const toml::node*>> entries;
  for (const auto& [key, value] : table) entries.emplace_back(key.str(), &value);
  std::ranges::sort(entries, [](const auto& a, const auto& b) {
    const toml::source_position &p = a.second->source().begin, &q = b.second->source().begin;
    return std::tie(p.line, p.column, a.first) < std::tie(q.line, q.column, b.first);
  });
  return entries;
}

Key Flag(const std::string& name, const Setter& set) {
  return {name, [name, set](const toml::node& node) {
            if (!node.is_boolean()) return Refuse(node, name + ": expected true or false");
            return node.as_boolean()->get() ? set("true") : absl::OkStatus();
          }};
}

// An option that may be repeated takes a list of its values, or for N=VALUE a table of them.
Key Repeated(const std::string& name, const Setter& set) {
  return {name, [name, set](const toml::node& node) -> absl::Status {
            const Key one = Value(name, set);
            if (const toml::table* table = node.as_table()) {
              for (const auto& entry : InOrderOfFile(*table)) {
                const auto assign = [&](const std::string& text) {
                  return set(absl::StrCat(entry.first, "=", text));
                };
                HETD_RETURN_IF_ERROR(Value(name, assign).read(*entry.second));
              }
              return absl::OkStatus();
            }
            const auto is_number = [](const toml::node& entry) { return entry.is_number(); };
            const toml::array* list = node.as_array();
            if (list == nullptr ||
                (!list->empty() && std::all_of(list->begin(), list->end(), is_number)))
              return one.read(node);
            for (const toml::node& entry : *list) HETD_RETURN_IF_ERROR(one.read(entry));
            return absl::OkStatus();
          }};
}

}  // namespace

absl::Status Refuse(const toml::node& node, absl::string_view cause) {
  if (node.source().begin.line == 0) return absl::InvalidArgumentError(cause);  // In no file.
  return absl::InvalidArgumentError(absl::StrCat("line ", node.source().begin.line, ": ", cause));
}

Key Value(const std::string& name, Setter set) {
  return {name, [name, set = std::move(set)](const toml::node& node) {
            const absl::Status status = set(TextOf(node));
            return status.ok() ? status : Refuse(node, absl::StrCat(name, ": ", status.message()));
          }};
}

absl::Status ReadTable(const toml::node& node, const std::vector<Key>& keys) {
  if (!node.is_table()) return Refuse(node, "expected a table");
  for (const auto& [key, value] : *node.as_table()) {
    const std::string name = absl::StrReplaceAll(std::string(key.str()), {{"-", "_"}});
    const auto found = std::ranges::find(keys, name, &Key::name);
    if (found == keys.end()) {
      const auto add_name = [](std::string* out, const Key& known) { *out += known.name; };
      return Refuse(value, absl::StrCat("the key ", Quote(name), " is not among ",
                                        absl::StrJoin(keys, ", ", add_name)));
    }
    HETD_RETURN_IF_ERROR(found->read(value));
  }
  return absl::OkStatus();
}

Key KeyFor(const Option& option) {
  const absl::string_view long_name =
      absl::string_view(option.names).substr(option.names.rfind(',') + 1);
  const std::string name = absl::StrReplaceAll(absl::StripPrefix(long_name, "--"), {{"-", "_"}});
  if (option.count == Option::Count::kFlag) return Flag(name, option.set);
  return option.count == Option::Count::kRepeated ? Repeated(name, option.set)
                                                  : Value(name, option.set);
}

absl::Status ReadKeys(const std::string& path, const std::vector<Key>& keys) {
  HETD_ASSIGN_OR_RETURN(const std::string text,
                        ReadWholeText(path, 4 << 20, "a case file may have at most 4 MiB"));
  HETD_RETURN_IF_ERROR(WithContext(path, CheckTomlLimits(text)));
  try {
    return WithContext(path, ReadTable(toml::parse(text), keys));
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": line ", error.source().begin.line, ": ",
                                                   std::string(error.description())));
  }
}

absl::Status SetKey(const std::string& key, const std::string& value,
                    const std::vector<Key>& keys) {
  if (!value.starts_with('{') && !value.starts_with('['))
    return ReadTable(toml::table{{key, value}}, keys);
  const std::string text = absl::StrCat(key, " = ", value);
  HETD_RETURN_IF_ERROR(WithContext(key, CheckTomlLimits(text)));
  try {
    const toml::table parsed = toml::parse(text);
    // A copy forgets its lines, which would mean nothing to the caller.
    return WithContext(key, ReadTable(toml::table(parsed), keys));
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(key, ": ", std::string(error.description())));
  }
}

}  // namespace hetd::formats
